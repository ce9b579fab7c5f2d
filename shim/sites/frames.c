#include "shim/sites/frames.h"

#include <string.h>

#include "common/text.h"
#include "shim/sites/modules.h"
#include "shim/sites/python.h"

enum { FRAMEWORKS_MAX = 4, FRAMES_MAX = 400 };

static const char *package_files[FRAMEWORKS_MAX];
static size_t package_count;

void frames_add_framework(const struct python_framework *framework) {
    if (framework->package_file && package_count < FRAMEWORKS_MAX)
        package_files[package_count++] = framework->package_file;
    modules_add_framework(framework);
}

static bool is_users_file(const char *file) {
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

/* Calls `visit` with each frame from the innermost, until it returns false. */
static void walk(bool (*visit)(void *context, py_object *frame, py_object *code), void *context) {
    py_object *frame = python.current_frame();
    python.retain(frame);
    for (size_t depth = 0; frame; depth++) {
        py_object *code = python.frame_code(frame);
        bool go_on = visit(context, frame, code) && depth < FRAMES_MAX;
        python.release(code);
        py_object *back = go_on ? python.frame_back(frame) : NULL;
        python.release(frame);
        frame = back;
    }
}

struct reading {
    struct frames_answer *answer;
    bool has_module;
    py_object *outermost_stranger; /* a running module that has no path yet */
};

static void take_module(void *context, const char *name, py_object *value) {
    (void)name;
    struct reading *reading = context;
    if (!modules_is_one(value))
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
    if (path)
        utf8_copy(reading->answer->module, sizeof reading->answer->module, path);
    else
        reading->outermost_stranger = value;
}

/* A module that nobody has registered, such as one made on the spot, counts as part of its caller.
 */
static bool read_frame(void *context, py_object *frame, py_object *code) {
    struct reading *reading = context;
    struct frames_answer *answer = reading->answer;
    const char *file = answer->file[0] ? "" : python_code_file(code);
    if (is_users_file(file)) {
        int line = python.frame_line(frame);
        utf8_copy(answer->file, sizeof answer->file, file);
        answer->line = line > 0 ? (uint32_t)line : 0;
    }
    const char *name = reading->has_module ? "" : python_code_name(code);
    if (*name && text_in_list(name, strlen(name), "forward _call_impl __call__"))
        python_visit_variables(frame, code, 1, take_module, reading);
    return !reading->has_module || !answer->file[0];
}

static void offer_dict(struct root_search *search, py_object *dict) {
    py_object *key, *value;
    for (ssize_t at = 0; python_is_dict(dict) && python.dict_next(dict, &at, &key, &value);)
        modules_offer_root(search, python_text(key), value);
}

/* A trainer keeps its model in an attribute. */
static void offer_variable(void *search, const char *name, py_object *value) {
    if (strcmp(name, "self") != 0)
        modules_offer_root(search, name, value);
    else if (modules_is_one(value))
        modules_offer_root(search, "", value);
    else
        offer_dict(search, python_own_dict(value));
}

static bool offer_frame(void *search, py_object *frame, py_object *code) {
    if (is_users_file(python_code_file(code))) {
        python_visit_variables(frame, code, SIZE_MAX, offer_variable, search);
        offer_dict(search, python_frame_globals(frame));
    }
    return true;
}

void frames_read(struct frames_answer *answer) {
    answer->module[0] = answer->file[0] = '\0';
    answer->line = 0;
    answer->is_in_norm_or_loss = false;
    struct python_pause pause;
    python_enter(&pause);
    struct reading reading = {.answer = answer};
    walk(read_frame, &reading);
    if (!reading.has_module && reading.outermost_stranger) {
        /* A script may call model.encoder and model.head, and never the model itself. */
        struct root_search search = {.target = reading.outermost_stranger};
        walk(offer_frame, &search);
        modules_name_tree(&search);
        walk(read_frame, &(struct reading){.answer = answer});
    }
    python_leave(&pause);
}
