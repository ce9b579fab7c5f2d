#include "shim/sites/frames.h"

#include <string.h>

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/sites/modules.h"
#include "shim/sites/python.h"

enum { FRAMES_MAX = 400, OWNER_ARGUMENTS_MAX = 4 };

static const char *package_files[FRAMEWORKS_MAX];
static size_t package_count;

void frames_add_framework(const struct python_framework *framework) {
    if (framework->package_file && package_count < FRAMEWORKS_MAX)
        package_files[package_count++] = framework->package_file;
    modules_add_framework(framework);
}

bool file_is_outside_framework(const char *file) {
    /* Generated code, and what decorators put between a caller and the framework. */
    static const char *const parts[] = {
        "<frozen ",       "<decorator-gen", "<eval_with_key>",       "/torchinductor",
        "/contextlib.py", "/decorator.py",  "/decorator/__init__.py"};
    for (size_t i = 0; i < package_count; i++) {
        size_t folder_length = (size_t)(text_file_name(package_files[i]) - package_files[i]);
        if (strncmp(file, package_files[i], folder_length) == 0)
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(file, parts[i]))
            return false;
    return *file != '\0';
}

static THREAD_LOCAL const struct traced_stack *traced;

void frames_set_traced(const struct traced_stack *stack) {
    traced = stack;
}

/* One that is traced, or else one that runs. */
struct frame {
    const struct traced_frame *traced;
    py_object *running, *code;
};

static const char *file_of(const struct frame *frame) {
    return frame->traced ? frame->traced->file : python_code_file(frame->code);
}

static const char *function_of(const struct frame *frame) {
    return frame->traced ? frame->traced->function : python_code_name(frame->code);
}

static void take_line(struct frames_answer *answer, const struct frame *frame, const char *file) {
    int line = frame->traced ? frame->traced->line : python.frame_line(frame->running);
    utf8_copy(answer->file, sizeof answer->file, file);
    answer->line = line > 0 ? (uint32_t)line : 0;
}

/* Calls `visit` with each frame from the innermost, until it returns false. */
static void walk(bool (*visit)(void *context, const struct frame *frame), void *context) {
    for (size_t i = 0; traced && i < traced->frame_count; i++)
        if (!visit(context, &(struct frame){.traced = &traced->frames[i]}))
            return;
    py_object *frame = traced && traced->caller ? traced->caller : python.current_frame();
    python.retain(frame);
    for (size_t depth = 0; frame; depth++) {
        py_object *code = python.frame_code(frame);
        bool go_on = visit(context, &(struct frame){NULL, frame, code}) && depth < FRAMES_MAX;
        python.release(code);
        py_object *back = go_on ? python.frame_back(frame) : NULL;
        python.release(frame);
        frame = back;
    }
}

struct reading {
    struct frames_answer *answer;
    bool takes_arguments; /* a module that the innermost of the user's functions is given counts */
    bool has_frame, has_module;
    py_object *outermost_stranger; /* a running module that has no path yet */
};

static void take_module(void *context, const char *name, py_object *value) {
    (void)name;
    struct reading *reading = context;
    if (reading->has_module || !modules_is_one(value))
        return;
    const char *path = modules_path(value);
    if (path && reading->outermost_stranger &&
        modules_forget_if_stale(value, reading->outermost_stranger))
        path = NULL;
    const char *class_name = python_type_name(python_type_of(value));
    if (!reading->outermost_stranger)
        reading->answer->is_in_norm_or_loss =
            (strstr(class_name, "Norm") || strstr(class_name, "Loss")) &&
            !modules_has_children(value);
    reading->has_module = path != NULL;
    if (!path) {
        reading->outermost_stranger = value;
        return;
    }
    utf8_copy(reading->answer->module, sizeof reading->answer->module, path);
    reading->answer->is_new_module = modules_mark_as_run(value);
}

/* The folders inside that one run the model itself, as for gradients per sample. */
static bool is_weight_utility(const char *file) {
    const char *folder = strstr(file, "/nn/utils/");
    return folder && folder + strlen("/nn/utils/") == text_file_name(file);
}

/* A module that nobody has registered, such as one made on the spot, counts as part of its caller.
 */
static bool read_frame(void *context, const struct frame *frame) {
    struct reading *reading = context;
    struct frames_answer *answer = reading->answer;
    const char *file = answer->file[0] ? "" : file_of(frame);
    bool is_users = file_is_outside_framework(file);
    if (is_users)
        take_line(answer, frame, file);
    else if (!reading->has_frame)
        answer->is_in_weight_utility = is_weight_utility(file);
    reading->has_frame = true;
    const char *name = reading->has_module || frame->traced ? "" : function_of(frame);
    if (*name && text_in_list(name, strlen(name), "forward _call_impl __call__"))
        python_visit_variables(frame->running, frame->code, 1, take_module, reading);
    else if (*name && is_users && reading->takes_arguments)
        python_visit_variables(frame->running, frame->code, OWNER_ARGUMENTS_MAX, take_module,
                               reading);
    return !reading->has_module || (!answer->file[0] && !reading->takes_arguments);
}

static void read_stack(struct reading *reading) {
    for (size_t i = 0; traced && i < traced->module_count; i++)
        take_module(reading, "", traced->modules[i]);
    walk(read_frame, reading);
}

struct visit {
    bool in_framework_too;
    python_visitor *function;
    void *context;
};

static void visit_dict(const struct visit *visit, py_object *dict) {
    py_object *key, *value;
    for (ssize_t at = 0; python_is_dict(dict) && python.dict_next(dict, &at, &key, &value);)
        visit->function(visit->context, python_text(key), value);
}

/* A trainer keeps its model in an attribute. */
static void visit_variable(void *context, const char *name, py_object *value) {
    const struct visit *visit = context;
    const bool is_self = strcmp(name, "self") == 0;
    visit->function(visit->context, is_self ? "" : name, value);
    if (is_self && !modules_is_one(value))
        visit_dict(visit, python_own_dict(value));
}

static bool visit_frame(void *context, const struct frame *frame) {
    const struct visit *visit = context;
    const bool is_users = frame->running && file_is_outside_framework(file_of(frame));
    if (is_users || (frame->running && visit->in_framework_too))
        python_visit_variables(frame->running, frame->code, SIZE_MAX, visit_variable, context);
    if (is_users)
        visit_dict(visit, python_frame_globals(frame->running));
    return true;
}

void frames_visit_values(bool in_framework_too, python_visitor *visit, void *context) {
    walk(visit_frame, &(struct visit){in_framework_too, visit, context});
}

struct self_search {
    const char *file_part;
    py_object *found;
};

static void take_self(void *search, const char *name, py_object *value) {
    if (strcmp(name, "self") == 0)
        ((struct self_search *)search)->found = value;
}

static bool try_self(void *context, const struct frame *frame) {
    struct self_search *search = context;
    if (frame->running && strstr(file_of(frame), search->file_part))
        python_visit_variables(frame->running, frame->code, 1, take_self, search);
    return !search->found;
}

py_object *frames_find_self(const char *file_part) {
    struct self_search search = {file_part, NULL};
    walk(try_self, &search);
    return search.found;
}

struct file_search {
    const char *file_part;
    size_t depth_left;
    bool is_found;
};

static bool try_file(void *context, const struct frame *frame) {
    struct file_search *search = context;
    search->is_found = strstr(file_of(frame), search->file_part);
    return !search->is_found && search->depth_left--;
}

bool frames_are_inside(const char *file_part, size_t depth) {
    struct file_search search = {file_part, depth, false};
    walk(try_file, &search);
    return search.is_found;
}

static void offer_root(void *search, const char *name, py_object *value) {
    modules_offer_root(search, name, value);
}

static void clear(struct frames_answer *answer) {
    answer->module[0] = answer->file[0] = '\0';
    answer->line = 0;
    answer->is_in_norm_or_loss = answer->is_in_weight_utility = answer->is_new_module = false;
}

struct line_search {
    struct frames_answer *answer;
    const char *functions; /* NULL for any */
    const char *above;     /* a function that the walk has yet to pass, or NULL */
    bool skips_libraries;
};

static bool try_line(void *context, const struct frame *frame) {
    struct line_search *search = context;
    if (search->above) {
        search->above = strcmp(function_of(frame), search->above) == 0 ? NULL : search->above;
        return true;
    }
    const char *file = file_of(frame);
    const char *name = search->functions ? function_of(frame) : NULL;
    /* A name such as "<string>" is that of generated code, which a library may have made. */
    if ((search->skips_libraries && (*file == '<' || file_is_in_library(file))) ||
        (name && !text_in_list(name, strlen(name), search->functions)) ||
        !file_is_outside_framework(file))
        return true;
    take_line(search->answer, frame, file);
    return false;
}

static void search_line(struct line_search search) {
    clear(search.answer);
    struct python_pause pause;
    python_enter(&pause);
    walk(try_line, &search);
    python_leave(&pause);
}

void frames_read_line(struct frames_answer *answer) {
    search_line((struct line_search){.answer = answer});
}

void frames_read_own_line(struct frames_answer *answer) {
    search_line((struct line_search){answer, .skips_libraries = true});
}

void frames_read_line_in(const char *functions, struct frames_answer *answer) {
    search_line((struct line_search){answer, .functions = functions});
}

void frames_read_line_above(const char *function, struct frames_answer *answer) {
    search_line((struct line_search){answer, .above = function});
}

static void read_module(struct frames_answer *answer, bool takes_arguments) {
    clear(answer);
    struct python_pause pause;
    python_enter(&pause);
    struct reading reading = {answer, .takes_arguments = takes_arguments};
    read_stack(&reading);
    if (!reading.has_module && reading.outermost_stranger) {
        /* A script may call model.encoder and model.head, and never the model itself. */
        struct root_search search = {.target = reading.outermost_stranger};
        frames_visit_values(false, offer_root, &search);
        modules_name_tree(&search);
        clear(answer);
        read_stack(&(struct reading){answer, .takes_arguments = takes_arguments});
    }
    python_leave(&pause);
}

void frames_read(struct frames_answer *answer) {
    read_module(answer, false);
}

void frames_read_owner(struct frames_answer *answer) {
    read_module(answer, true);
}
