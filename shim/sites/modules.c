#include "shim/sites/modules.h"

#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/text.h"
#include "shim/sites/address_table.h"

enum {
    FRAMEWORKS_MAX = 4,
    DEPTH_MAX = 32,
    TREE_MAX = 100000,
    PATHS_SIZE_MAX = 6 << 20,
    FRESH_STARTS_MAX = 16
};

struct named {
    const py_object *type; /* a new object at an old address seldom has the same */
    size_t path_at;        /* UNREGISTERED if it has no path */
};
#define UNREGISTERED SIZE_MAX

static struct {
    struct {
        struct python_framework facts;
        const py_object *base; /* its Module class, once it has been imported */
    } frameworks[FRAMEWORKS_MAX];
    size_t framework_count;
    struct address_table named;
    struct buffer paths;
    unsigned paths_epoch, fresh_starts;         /* the second counts within the epoch */
    const void *first_model, *first_model_type; /* only ever compared */
} modules = {.named = {.value_size = sizeof(struct named), .capacity = 1 << 17}};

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

static const struct named *find_named(const py_object *module) {
    const struct named *named = address_table_find(&modules.named, (uintptr_t)module);
    return named && named->type == python_type_of(module) ? named : NULL;
}

const char *modules_path(const py_object *module) {
    const struct named *named = find_named(module);
    return named && named->path_at != UNREGISTERED ? modules.paths.data + named->path_at : NULL;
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
        buffer_clear(&modules.paths);
        return true;
    }
    struct named *named = address_table_add(&modules.named, (uintptr_t)stranger);
    if (named)
        *named = (struct named){python_type_of(stranger), UNREGISTERED};
    return false;
}

void modules_offer_root(struct root_search *search, const char *variable, py_object *value) {
    if (!modules_is_one(value))
        return;
    search->saw_first_model |= value == modules.first_model;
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

/* A module that is in the tree twice keeps its first name. */
static void name_module(py_object *module, const char *prefix, const char *own_name,
                        unsigned depth) {
    bool is_named = modules_path(module) != NULL; /* this also brings the table up to date */
    if (modules.paths_epoch != modules.named.epoch) {
        modules.paths_epoch = modules.named.epoch;
        modules.fresh_starts = 0;
        buffer_clear(&modules.paths);
    }
    if (is_named || depth > DEPTH_MAX || modules.paths.size > PATHS_SIZE_MAX)
        return;
    struct named *named = address_table_add(&modules.named, (uintptr_t)module);
    size_t path_at = modules.paths.size;
    buffer_append(&modules.paths, own_name, strlen(own_name) + 1);
    if (!named || modules.paths.failed)
        return;
    *named = (struct named){python_type_of(module), path_at};
    for (struct children children = children_of(module); next_child(&children);) {
        const char *name = python_text(children.name);
        char path[SITE_MODULE_MAX + 1];
        snprintf(path, sizeof path, "%s%s%s", prefix, *prefix ? "." : "", name);
        bool is_wrapped = is_wrapped_by(module, name);
        name_module(children.child, is_wrapped ? prefix : path, is_wrapped ? own_name : path,
                    depth + 1);
    }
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
    return !modules.first_model || depth_in(model, modules.first_model) ||
           (python_type_of(model) == modules.first_model_type && !search->saw_first_model);
}

void modules_name_tree(const struct root_search *search) {
    py_object *root = search->root ? search->root : search->target, *model = unwrapped(root);
    const char *class_name = python_type_name(python_type_of(model));
    char name[SITE_MODULE_MAX + 1];
    if (is_first_model(model, search)) {
        modules.first_model = model;
        modules.first_model_type = python_type_of(model);
        snprintf(name, sizeof name, "(%s)", class_name);
        name_module(root, "", name, 0);
    } else {
        const char *prefix = search->root && *search->variable ? search->variable : class_name;
        name_module(root, prefix, prefix, 0);
    }
}
