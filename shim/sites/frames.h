/* Reads this thread's Python stack: which module is running, and which line outside the framework.
 * The GIL must be held, and it guards all state. No reference is kept to any object of the job. */
#ifndef SHIM_SITES_FRAMES_H
#define SHIM_SITES_FRAMES_H

#include "common/model/row.h"
#include "shim/sites/python.h"
#include "shim/sites/python_framework.h"

struct frames_answer {
    char module[SITE_MODULE_MAX + 1], file[SITE_FILE_MAX + 1]; /* empty if there is none */
    uint32_t line;
    bool is_in_norm_or_loss, is_in_weight_utility, is_new_module;
};

/* Inside dlopen, after python_bind. */
void frames_add_framework(const struct python_framework *framework);

/* Whether a line of this file may be blamed. It needs no GIL. */
bool file_is_outside_framework(const char *file);

/* What a compiler is tracing, from the innermost. It has no frames that run. */
struct traced_stack {
    const struct traced_frame {
        const char *file, *function;
        int line;
    } *frames;
    size_t frame_count;
    struct py_object *const *modules;
    size_t module_count;
    struct py_object *caller; /* the running frame that they go on with, past the compiler's own */
};

/* Until it is set to NULL, this thread's stack goes on with these. */
void frames_set_traced(const struct traced_stack *stack);

/* The running module, and the innermost line outside the framework. */
void frames_read(struct frames_answer *answer);

/* The same without the module, which is most of the cost. */
void frames_read_line(struct frames_answer *answer);

/* The same for the innermost line that is in no library. */
void frames_read_own_line(struct frames_answer *answer);

/* The same for the innermost line in a function of one of these names, with spaces between them. */
void frames_read_line_in(const char *functions, struct frames_answer *answer);

/* The same for the line that led to the innermost function of this name, even the framework's. */
void frames_read_line_above(const char *function, struct frames_answer *answer);

/* Only the module that compiled code is running for: its caller's, or one that it was given. */
void frames_read_owner(struct frames_answer *answer);

/* Between python_enter and python_leave: the `self` of the innermost method whose file's path holds
 * `file_part`, or NULL. Borrowed. */
py_object *frames_find_self(const char *file_part);

/* Likewise: whether such a file is running within `depth` frames of the innermost. */
bool frames_are_inside(const char *file_part, size_t depth);

/* Between python_enter and python_leave: calls `visit` with the variables of the running functions,
 * the attributes of each `self` that is no module, and the globals of the user's files. */
void frames_visit_values(bool in_framework_too, python_visitor *visit, void *context);

#endif
