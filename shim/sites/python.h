/* Everything that the shim assumes about CPython 3.10 and later, with no Python header.
 *
 * Nothing here runs Python code, so neither a debugger nor torch.compile can notice it. All but the
 * first two functions need the GIL, between python_enter and python_leave.
 * `python` is written once, by python_bind. */
#ifndef SHIM_SITES_PYTHON_H
#define SHIM_SITES_PYTHON_H

#include <sys/types.h>

#include "common/base.h"

typedef struct py_object py_object;

/* "New" results must be released. */
extern struct python {
    void (*restore_thread)(void *state);
    void (*release)(py_object *object); /* takes NULL */
    void (*retain)(py_object *object);
    py_object *(*current_frame)(void);
    py_object *(*frame_back)(py_object *frame); /* new */
    py_object *(*frame_code)(py_object *frame); /* new */
    int (*frame_line)(py_object *frame);
    int (*dict_next)(py_object *dict, ssize_t *position, py_object **key, py_object **value);
    int (*is_subtype)(const py_object *type, const py_object *base);
} python;

/* Fails where frames cannot be read: no Python, an old one, or one without a GIL. */
int python_bind(void);

enum python_state {
    PYTHON_ABSENT,  /* this thread runs no Python, or Python is being torn down */
    PYTHON_WAITING, /* it has let go of the GIL for a call */
    PYTHON_RUNNING, /* it holds the GIL */
};
enum python_state python_state(void);

/* Between these two no finalizer can run, and the job's own exception is out of harm's way. */
struct python_pause {
    py_object *exception[3];
    int was_collecting;
};
void python_enter(struct python_pause *pause);
void python_leave(struct python_pause *pause);

const py_object *python_type_of(const py_object *object);
const char *python_type_name(const py_object *type);

/* UTF-8 that lasts as long as `text`; "" for NULL and for anything else that has none. */
const char *python_text(py_object *text);

/* These last as long as `code`. */
const char *python_code_file(py_object *code);
const char *python_code_name(py_object *code);

/* Borrowed, or NULL. The first takes anything; the second looks only in the object's own dict. */
py_object *python_dict_get(py_object *dict, const char *key);
py_object *python_own_attribute(py_object *object, const char *name);
py_object *python_own_dict(py_object *object);
py_object *python_imported(const char *module);
py_object *python_frame_globals(py_object *frame);
bool python_is_dict(const py_object *object);

/* Calls `visit` with the frame's first `limit` variables, arguments first. Unlike f_locals, this
 * leaves no copy behind that would keep the job's tensors alive. */
typedef void python_visitor(void *context, const char *name, py_object *value);
void python_visit_variables(py_object *frame, py_object *code, size_t limit, python_visitor *visit,
                            void *context);

#endif
