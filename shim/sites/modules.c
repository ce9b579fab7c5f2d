#include "shim/sites/modules.h"

#include <stdio.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/id.h"
#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/sites/address_table.h"
#include "shim/sites/module_names.h"

enum {
    DEPTH_MAX = 32,
    TREE_MAX = 500000,
    /* What one tree may take of the journal. */
    TREE_PATHS_MAX = 2560,
    TREE_TEXT_MAX = 256 << 10,
    FAMILY_MAX = 2048, /* a container with this many children is the first to be folded */
    PATHS_SIZE_MAX = 6 << 20,
    FRESH_STARTS_MAX = 16
};

struct named {
    const py_object *type; /* a new object at an old address seldom has the same */
    size_t path_at;        /* UNREGISTERED if it has no path */
    bool has_run;
};
#define UNREGISTERED SIZE_MAX

static struct {
    struct {
        struct python_framework facts;
        const py_object *base; /* its Module class, once it has been imported */
    } frameworks[FRAMEWORKS_MAX];
    size_t framework_count;
    struct address_table named;
    struct address_table path_places; /* by a path's hash: where it is in `paths`, plus one */
    struct buffer paths;
    unsigned paths_epoch, fresh_starts; /* the second counts within the epoch */
} modules = {.named = {.value_size = sizeof(struct named), .limit = 1 << 20},
             .path_places = {.value_size = sizeof(size_t), .limit = 1 << 20}};

static PER_BLOCK const void *first_model, *first_model_type; /* only ever compared */

void modules_add_framework(const struct python_framework *framework) {
    if (modules.framework_count < FRAMEWORKS_MAX)
        modules.frameworks[modules.framework_count++].facts = *framework;
}

/* The attribute that holds the children, or NULL if this is no module. */
static const char *children_attribute(const py_object *object) {
    for (size_t i = 0; i < modules.framework_count; i++) {
        const struct python_framework *facts = &modules.frameworks[i].facts;
        const py_object **base = &modules.frameworks[i].base;
        if (!*base)
            *base = python_own_attribute(python_imported(facts->module_home), facts->module_class);
        if (*base && python.is_subtype(python_type_of(object), *base))
            return facts->children;
    }
    return NULL;
}

bool modules_is_one(const py_object *object) {
    return children_attribute(object) != NULL;
}

struct children {
    py_object *dict, *name, *child;
    ssize_t position;
};

static struct children children_of(py_object *module) {
    py_object *dict = python_own_attribute(module, children_attribute(module));
    return (struct children){.dict = python_is_dict(dict) ? dict : NULL};
}

static bool next_child(struct children *children) {
    while (children->dict &&
           python.dict_next(children->dict, &children->position, &children->name, &children->child))
        if (modules_is_one(children->child))
            return true;
    return false;
}

bool modules_has_children(py_object *module) {
    struct children children = children_of(module);
    return next_child(&children);
}

static struct named *find_named(const py_object *module) {
    struct named *named = address_table_find(&modules.named, (uintptr_t)module);
    return named && named->type == python_type_of(module) ? named : NULL;
}

const char *modules_path(const py_object *module) {
    const struct named *named = find_named(module);
    return named && named->path_at != UNREGISTERED ? modules.paths.data + named->path_at : NULL;
}

bool modules_mark_as_run(const py_object *module) {
    struct named *named = find_named(module);
    bool is_first = named && !named->has_run;
    if (named)
        named->has_run = true;
    return is_first;
}

static void forget_paths(void) {
    address_table_clear(&modules.path_places);
    buffer_clear(&modules.paths);
}

/* How far below `module` the target lies, plus one; 0 if it does not. Trees can have cycles. */
static unsigned distance(py_object *module, const void *target, unsigned depth, size_t *budget) {
    if (module == target)
        return 1;
    struct children children = children_of(module);
    for (; depth < DEPTH_MAX && *budget && next_child(&children); --*budget) {
        unsigned below = distance(children.child, target, depth + 1, budget);
        if (below || !*budget)
            return below ? below + 1 : 0;
    }
    return 0;
}

static unsigned depth_in(py_object *root, const void *target) {
    size_t budget = TREE_MAX;
    return distance(root, target, 0, &budget);
}

bool modules_forget_if_stale(py_object *parent, const py_object *stranger) {
    if (find_named(stranger))
        return false;
    /* A tree that is too big to name would otherwise be named again for each op. */
    if (modules.fresh_starts < FRESH_STARTS_MAX && depth_in(parent, stranger)) {
        modules.fresh_starts++;
        address_table_clear(&modules.named);
        forget_paths();
        return true;
    }
    struct named *named = address_table_add(&modules.named, (uintptr_t)stranger);
    if (named)
        *named = (struct named){python_type_of(stranger), .path_at = UNREGISTERED};
    return false;
}

void modules_offer_root(struct root_search *search, const char *variable, py_object *value) {
    if (!modules_is_one(value))
        return;
    search->saw_first_model |= value == first_model;
    if (value == search->root && *search->variable)
        return;
    unsigned depth = depth_in(value, search->target);
    if (depth > search->depth || value == search->root) {
        search->root = value;
        search->variable = variable;
        search->depth = depth;
    }
}

static bool is_wrapped_by(const py_object *parent, const char *child_name) {
    const char *class_name = python_type_name(python_type_of(parent));
    size_t length = strlen(child_name);
    if (text_in_list(child_name, length,
                     "_orig_mod _fsdp_wrapped_module _checkpoint_wrapped_module"))
        return true;
    return text_in_list(child_name, length, "module _layers") &&
           (strstr(class_name, "Parallel") || strstr(class_name, "Engine"));
}

/* One walk over a tree. A trial only counts what the paths would take. */
struct naming {
    size_t family; /* the children of a container with this many are folded */
    bool folds_words;
    bool is_trial;
    struct address_table tried; /* modules, and the hashes of paths */
    size_t path_count, text_size;
    struct buffer path; /* of the module in hand, at its full length */
};

static bool is_too_large(const struct naming *naming) {
    return naming->path_count > TREE_PATHS_MAX || naming->text_size > TREE_TEXT_MAX;
}

static uint64_t hash_of(const char *path) {
    return id_hash(ID_HASH_START, path) | 1; /* so that it is no module's address */
}

static bool is_first_try(struct naming *naming, uint64_t key) {
    return !address_table_find(&naming->tried, key) && address_table_add(&naming->tried, key);
}

static bool try_path(struct naming *naming, const py_object *module, const char *path) {
    if (is_too_large(naming) || !is_first_try(naming, (uintptr_t)module))
        return false;
    if (is_first_try(naming, hash_of(path))) {
        naming->path_count++;
        naming->text_size += strlen(path) + 1;
    }
    return true;
}

static bool give_path(const py_object *module, const char *path) {
    if (modules.paths.size > PATHS_SIZE_MAX)
        path = MODULE_NOT_SEEN;
    size_t *place = address_table_add(&modules.path_places, hash_of(path));
    if (place && !*place) {
        *place = modules.paths.size + 1;
        buffer_append(&modules.paths, path, strlen(path) + 1);
    }
    struct named *named = place && !modules.paths.failed
                              ? address_table_add(&modules.named, (uintptr_t)module)
                              : NULL;
    if (named)
        *named = (struct named){python_type_of(module), .path_at = *place - 1};
    return named;
}

/* How many children it has, and the class of most of them if there is one. */
static size_t survey_children(py_object *module, const py_object **usual_type) {
    size_t count = 0, lead = 0;
    for (struct children children = children_of(module); next_child(&children); count++) {
        if (!lead)
            *usual_type = python_type_of(children.child);
        lead = *usual_type == python_type_of(children.child) ? lead + 1 : lead - 1;
    }
    return count;
}

/* With no `own_name`, it takes the path in hand. One that is in the tree twice keeps its first. */
static void name_module(struct naming *naming, py_object *module, const char *own_name,
                        unsigned depth) {
    char path[SITE_MODULE_MAX + 1];
    module_names_shorten(path, own_name ? own_name : buffer_text(&naming->path));
    if (modules_path(module) || depth > DEPTH_MAX || naming->path.failed ||
        !(naming->is_trial ? try_path(naming, module, path) : give_path(module, path)))
        return;
    const py_object *usual_type = NULL;
    bool folds = survey_children(module, &usual_type) >= naming->family;
    size_t length = naming->path.size;
    for (struct children children = children_of(module); next_child(&children);) {
        const char *name = python_text(children.name);
        bool is_wrapped = is_wrapped_by(module, name),
             is_usual = python_type_of(children.child) == usual_type;
        if (!is_wrapped)
            module_names_append(&naming->path, name,
                                !folds                            ? FOLD_NOTHING
                                : naming->folds_words && is_usual ? FOLD_WORDS
                                                                  : FOLD_NUMBERS);
        name_module(naming, children.child, is_wrapped ? own_name : NULL, depth + 1);
        if (naming->path.data)
            naming->path.data[naming->path.size = length] = '\0';
    }
}

static bool walk_tree(struct naming naming, py_object *root, const char *prefix, const char *name) {
    naming.tried = (struct address_table){.limit = 1 << 20};
    buffer_append_text(&naming.path, prefix);
    name_module(&naming, root, name, 0);
    address_table_clear(&naming.tried);
    buffer_free(&naming.path);
    return !is_too_large(&naming);
}

/* It folds as little as it must: ever smaller containers, and their numbers before their words. */
static void name_tree(py_object *root, const char *prefix, const char *name) {
    find_named(root); /* this brings the table up to date */
    if (modules.paths_epoch != modules.named.epoch) {
        modules.paths_epoch = modules.named.epoch;
        modules.fresh_starts = 0;
        forget_paths();
    }
    struct naming naming = {.family = SIZE_MAX, .folds_words = true, .is_trial = true};
    while (naming.family > 1 && !walk_tree(naming, root, prefix, name)) {
        if (naming.folds_words)
            naming.family = naming.family == SIZE_MAX ? FAMILY_MAX : naming.family / 2;
        naming.folds_words = !naming.folds_words;
    }
    naming.is_trial = false;
    walk_tree(naming, root, prefix, name);
}

static py_object *unwrapped(py_object *module) {
    for (unsigned depth = 0; depth < DEPTH_MAX; depth++) {
        struct children children = children_of(module);
        if (!next_child(&children) || !is_wrapped_by(module, python_text(children.name)))
            break;
        module = children.child;
    }
    return module;
}

/* A script may also build its model again, as for each fold of a cross-validation. */
static bool is_first_model(py_object *model, const struct root_search *search) {
    if (!modules_has_children(model))
        return false;
    return !first_model || depth_in(model, first_model) ||
           (python_type_of(model) == first_model_type && !search->saw_first_model);
}

void modules_name_tree(const struct root_search *search) {
    py_object *root = search->root ? search->root : search->target, *model = unwrapped(root);
    const char *class_name = python_type_name(python_type_of(model));
    char name[SITE_MODULE_MAX + 1];
    if (is_first_model(model, search)) {
        first_model = model;
        first_model_type = python_type_of(model);
        snprintf(name, sizeof name, "(%s)", class_name);
        name_tree(root, "", name);
    } else {
        const char *prefix = search->root && *search->variable ? search->variable : class_name;
        name_tree(root, prefix, prefix);
    }
}
