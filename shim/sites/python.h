/* Everything that the shim assumes about CPython 3.10 and later, with no Python header.
 *
 * Only python_run runs Python code, so neither a debugger nor torch.compile can notice the rest.
 * All but python_bind and python_state need the GIL. Call those that are declared after
 * python_leave only between python_enter and that. `python` is written once, by python_bind. */
#ifndef SHIM_SITES_PYTHON_H
#define SHIM_SITES_PYTHON_H

#include <sys/types.h>

#include "common/base/base.h"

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
    void *(*as_address)(py_object *number);
    char *(*as_bytes)(py_object *bytes);
    py_object *(*call)(py_object *function, ...); /* new; the arguments end with NULL */
    void (*set_evaluator)(void *interpreter, void *evaluator); /* may be NULL */
} python;

/* Fails where frames cannot be read: no Python, an old one, or one without a GIL. */
int python_bind(void);

enum python_state {
    PYTHON_ABSENT,  /* this thread runs no Python, or Python is being torn down */
    PYTHON_WAITING, /* it has let go of the GIL for a call */
    PYTHON_RUNNING, /* it holds the GIL */
};
enum python_state python_state(void);

struct python_source {
    const char *module, *text;
};

/* With the GIL: imports each source, and calls a function of the last with an address, as an int.
 */
int python_run(const struct python_source *sources, size_t count, const char *function,
               const void *address);

/* A PyMethodDef. It must last for ever. */
struct python_builtin {
    const char *name;
    py_object *(*function)(py_object *self, py_object *const *arguments, ssize_t count);
    int flags; /* python_make_builtin sets them */
    const char *help;
};

/* With the GIL. New. */
py_object *python_make_builtin(struct python_builtin *builtin);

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

/* Borrowed; NULL past the end, and for anything but a list. */
py_object *python_list_item(py_object *list, ssize_t index);

bool python_is_true(const py_object *object); /* only for True itself */

/* New, or NULL: the strings of a set or a list, with spaces between them. */
py_object *python_join(py_object *strings);

/* New, or NULL. It asks no __getattr__ or __getattribute__, so only a property could run Python. */
py_object *python_plain_attribute(py_object *object, const char *name);

/* Calls `visit` with the frame's first `limit` variables, arguments first. Unlike f_locals, this
 * leaves no copy behind that would keep the job's tensors alive. */
typedef void python_visitor(void *context, const char *name, py_object *value);
void python_visit_variables(py_object *frame, py_object *code, size_t limit, python_visitor *visit,
                            void *context);

#endif
