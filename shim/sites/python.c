#include "shim/sites/python.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "shim/libraries.h"

enum { CODE_HAS_FAST_LOCALS = 1 /* CO_OPTIMIZED */ };

struct py_object {
    ssize_t references;
    const py_object *type;
};

struct py_type {
    py_object head;
    ssize_t size;
    const char *name;
};

/* Before 3.12 no function reads one variable. Those releases no longer change. */
struct frame_layout {
    const char *version;
    size_t data_at; /* in the frame object, of the pointer to its data; 0 if they are one */
    size_t code_at, variables_at;
    bool repeats_argument_cells; /* an argument that is also a cell has two slots */
};
static const struct frame_layout layouts[] = {{"3.10.", 0, 32, 352, true},
                                              {"3.11.", 24, 32, 72, false}};

struct python python;

static struct {
    bool is_bound;
    const struct frame_layout *layout; /* NULL from 3.12 on */
    const char *(*version)(void);
    int (*is_initialized)(void);
    void *(*own_state)(void), *(*attached_state)(void);
    int (*stop_collecting)(void), (*start_collecting)(void);
    void (*take_exception)(py_object **type, py_object **value, py_object **traceback);
    void (*set_exception)(py_object *type, py_object *value, py_object *traceback);
    void (*clear_exception)(void);
    py_object *(*attribute)(py_object *object, const char *name);
    py_object *(*plain_attribute)(py_object *object, py_object *name);
    py_object *(*new_text)(const char *text);
    py_object *(*join)(py_object *separator, py_object *strings);
    py_object *(*list_item)(py_object *list, ssize_t index);
    py_object *(*own_dict)(py_object *object, void *unused);
    py_object *(*dict_get)(py_object *dict, const char *key);
    py_object *(*modules)(void);
    py_object *(*frame_variable)(py_object *frame, py_object *name);
    py_object *(*frame_globals)(py_object *frame);
    ssize_t (*tuple_size)(py_object *tuple);
    py_object *(*tuple_item)(py_object *tuple, ssize_t index);
    int (*contains)(py_object *tuple, py_object *item);
    py_object *(*cell_content)(py_object *cell);
    py_object *(*new_builtin)(struct python_builtin *builtin, py_object *self, py_object *module);
    long (*as_long)(py_object *number);
    const char *(*as_utf8)(py_object *text);
    const py_object *dict_type, *cell_type, *text_type, *type_type, *true_object;
} api;

static bool bind_symbol(void *place, const char *name) {
    return library_bind(place, library_global(name));
}

int python_bind(void) {
    const struct {
        void *place;
        const char *name;
    } symbols[] = {
        {(void *)&python.restore_thread, "PyEval_RestoreThread"},
        {(void *)&python.release, "Py_DecRef"},
        {(void *)&python.retain, "Py_IncRef"},
        {(void *)&python.current_frame, "PyEval_GetFrame"},
        {(void *)&python.frame_back, "PyFrame_GetBack"},
        {(void *)&python.frame_code, "PyFrame_GetCode"},
        {(void *)&python.frame_line, "PyFrame_GetLineNumber"},
        {(void *)&python.dict_next, "PyDict_Next"},
        {(void *)&python.is_subtype, "PyType_IsSubtype"},
        {(void *)&python.as_address, "PyLong_AsVoidPtr"},
        {(void *)&python.as_bytes, "PyBytes_AsString"},
        {(void *)&python.call, "PyObject_CallFunctionObjArgs"},
        {(void *)&api.new_builtin, "PyCFunction_NewEx"},
        {(void *)&api.version, "Py_GetVersion"},
        {(void *)&api.is_initialized, "Py_IsInitialized"},
        {(void *)&api.own_state, "PyGILState_GetThisThreadState"},
        {(void *)&api.stop_collecting, "PyGC_Disable"}, /* from 3.10 */
        {(void *)&api.start_collecting, "PyGC_Enable"},
        {(void *)&api.take_exception, "PyErr_Fetch"},
        {(void *)&api.set_exception, "PyErr_Restore"},
        {(void *)&api.clear_exception, "PyErr_Clear"},
        {(void *)&api.attribute, "PyObject_GetAttrString"},
        {(void *)&api.plain_attribute, "PyObject_GenericGetAttr"},
        {(void *)&api.new_text, "PyUnicode_FromString"},
        {(void *)&api.join, "PyUnicode_Join"},
        {(void *)&api.true_object, "_Py_TrueStruct"},
        {(void *)&api.list_item, "PyList_GetItem"},
        {(void *)&api.own_dict, "PyObject_GenericGetDict"},
        {(void *)&api.dict_get, "PyDict_GetItemString"},
        {(void *)&api.modules, "PyImport_GetModuleDict"},
        {(void *)&api.tuple_size, "PyTuple_Size"},
        {(void *)&api.tuple_item, "PyTuple_GetItem"},
        {(void *)&api.contains, "PySequence_Contains"},
        {(void *)&api.cell_content, "PyCell_Get"},
        {(void *)&api.as_long, "PyLong_AsLong"},
        {(void *)&api.as_utf8, "PyUnicode_AsUTF8"},
        {(void *)&api.dict_type, "PyDict_Type"},
        {(void *)&api.cell_type, "PyCell_Type"},
        {(void *)&api.type_type, "PyType_Type"},
        {(void *)&api.text_type, "PyUnicode_Type"},
    };
    if (api.is_bound)
        return 0;
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (!bind_symbol(symbols[i].place, symbols[i].name))
            return -ENOSYS;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (text_starts_with(api.version(), layouts[i].version))
            api.layout = &layouts[i];
    bind_symbol((void *)&python.set_evaluator, "_PyInterpreterState_SetEvalFrameFunc");
    bind_symbol((void *)&api.frame_globals, "PyFrame_GetGlobals");
    /* Objects have another shape in a build without a GIL, and in one that traces references. */
    api.is_bound = !strstr(api.version(), "free-threading") &&
                   api.dict_type->type == api.type_type &&
                   (api.layout || bind_symbol((void *)&api.frame_variable, "PyFrame_GetVar")) &&
                   (bind_symbol((void *)&api.attached_state, "PyThreadState_GetUnchecked") ||
                    bind_symbol((void *)&api.attached_state, "_PyThreadState_UncheckedGet"));
    return api.is_bound ? 0 : -ENOSYS;
}

/* Not PyGILState_Check, which always says yes once a second interpreter has existed. */
enum python_state python_state(void) {
    void *own = api.is_bound && api.is_initialized() ? api.own_state() : NULL;
    return !own ? PYTHON_ABSENT : own == api.attached_state() ? PYTHON_RUNNING : PYTHON_WAITING;
}

void python_enter(struct python_pause *pause) {
    pause->was_collecting = api.stop_collecting();
    api.take_exception(&pause->exception[0], &pause->exception[1], &pause->exception[2]);
}

void python_leave(struct python_pause *pause) {
    api.set_exception(pause->exception[0], pause->exception[1], pause->exception[2]);
    if (pause->was_collecting)
        api.start_collecting();
}

/* What a signal's handler raised, such as KeyboardInterrupt or SystemExit, is for the job. */
static py_object *interruption[3];

static int raise_interruption(void *unused) {
    (void)unused;
    api.set_exception(interruption[0], interruption[1], interruption[2]);
    return -1;
}

int python_run(const struct python_source *sources, size_t count, const char *function,
               const void *address) {
    enum { FILE_INPUT = 257 };
    py_object *(*compile)(const char *text, const char *file, int start);
    py_object *(*import)(const char *name, py_object *code);
    py_object *(*call)(py_object *object, const char *method, const char *format, ...);
    int (*raised)(py_object *type);
    int (*call_soon)(int (*function)(void *), void *argument);
    py_object **any_fault;
    if (!bind_symbol((void *)&compile, "Py_CompileString") ||
        !bind_symbol((void *)&import, "PyImport_ExecCodeModule") ||
        !bind_symbol((void *)&call, "PyObject_CallMethod") ||
        !bind_symbol((void *)&raised, "PyErr_ExceptionMatches") ||
        !bind_symbol((void *)&call_soon, "Py_AddPendingCall") ||
        !bind_symbol((void *)&any_fault, "PyExc_Exception"))
        return -ENOSYS;
    struct python_pause pause;
    python_enter(&pause);
    py_object *module = NULL;
    for (size_t i = 0; i < count && (module || !i); i++) {
        char file[64];
        snprintf(file, sizeof file, "<frozen %s>", sources[i].module);
        py_object *code = compile(sources[i].text, file, FILE_INPUT);
        python.release(module);
        module = code ? import(sources[i].module, code) : NULL;
        python.release(code);
    }
    py_object *result = module ? call(module, function, "k", (unsigned long)address) : NULL;
    if (!result && !raised(*any_fault)) {
        api.take_exception(&interruption[0], &interruption[1], &interruption[2]);
        if (interruption[0])
            call_soon(raise_interruption, NULL);
    }
    api.clear_exception();
    python.release(result);
    python.release(module);
    python_leave(&pause);
    return result ? 0 : -ECANCELED;
}

py_object *python_make_builtin(struct python_builtin *builtin) {
    enum { FAST_CALL = 0x80 };
    builtin->flags = FAST_CALL;
    return api.new_builtin(builtin, NULL, NULL);
}

static py_object *or_cleared(py_object *result) {
    if (!result)
        api.clear_exception();
    return result;
}

/* For what its owner keeps alive. */
static py_object *borrowed(py_object *result) {
    python.release(or_cleared(result));
    return result;
}

const py_object *python_type_of(const py_object *object) {
    return object->type;
}

const char *python_type_name(const py_object *type) {
    return ((const struct py_type *)type)->name;
}

const char *python_text(py_object *text) {
    const char *bytes =
        text && python.is_subtype(text->type, api.text_type) ? api.as_utf8(text) : "";
    if (!bytes)
        api.clear_exception();
    return bytes ? bytes : "";
}

const char *python_code_file(py_object *code) {
    return python_text(borrowed(api.attribute(code, "co_filename")));
}

const char *python_code_name(py_object *code) {
    return python_text(borrowed(api.attribute(code, "co_name")));
}

bool python_is_dict(const py_object *object) {
    return object && python.is_subtype(object->type, api.dict_type);
}

py_object *python_dict_get(py_object *dict, const char *key) {
    return python_is_dict(dict) ? api.dict_get(dict, key) : NULL;
}

py_object *python_own_dict(py_object *object) {
    return object ? borrowed(api.own_dict(object, NULL)) : NULL;
}

py_object *python_own_attribute(py_object *object, const char *name) {
    return python_dict_get(python_own_dict(object), name);
}

py_object *python_list_item(py_object *list, ssize_t index) {
    return list ? or_cleared(api.list_item(list, index)) : NULL;
}

bool python_is_true(const py_object *object) {
    return object == api.true_object;
}

py_object *python_join(py_object *strings) {
    return strings ? or_cleared(api.join(NULL, strings)) : NULL;
}

py_object *python_plain_attribute(py_object *object, const char *name) {
    py_object *text = api.new_text(name);
    py_object *value = or_cleared(text ? api.plain_attribute(object, text) : NULL);
    python.release(text);
    return value;
}

py_object *python_imported(const char *module) {
    return python_dict_get(api.modules(), module);
}

py_object *python_frame_globals(py_object *frame) {
    if (api.frame_globals)
        return borrowed(api.frame_globals(frame));
    return borrowed(api.attribute(frame, "f_globals"));
}

/* NULL if the frame is not laid out as we expect. */
static py_object **slots_of(py_object *frame, const py_object *code) {
    char *data = (char *)frame;
    if (api.layout->data_at)
        data = *(char **)(data + api.layout->data_at);
    bool holds_code = *(py_object **)(data + api.layout->code_at) == code;
    return holds_code ? (py_object **)(data + api.layout->variables_at) : NULL;
}

/* Borrowed; NULL if it is unbound. */
static py_object *read_variable(py_object *frame, py_object **slots, size_t slot, py_object *name) {
    if (!slots)
        return borrowed(api.frame_variable(frame, name));
    py_object *value = slots[slot];
    return value && value->type == api.cell_type ? borrowed(api.cell_content(value)) : value;
}

static bool has_fast_locals(py_object *code) {
    py_object *flags = or_cleared(api.attribute(code, "co_flags"));
    bool has = flags && (api.as_long(flags) & CODE_HAS_FAST_LOCALS);
    python.release(flags);
    return has;
}

void python_visit_variables(py_object *frame, py_object *code, size_t limit, python_visitor *visit,
                            void *context) {
    static const char *const groups[] = {"co_varnames", "co_cellvars", "co_freevars"};
    py_object **slots = api.layout ? slots_of(frame, code) : NULL;
    if ((api.layout && !slots) || !has_fast_locals(code))
        return;
    py_object *names[COUNT_OF(groups)] = {NULL};
    size_t slot = 0;
    for (size_t group = 0; group < COUNT_OF(groups) && slot < limit; group++) {
        names[group] = or_cleared(api.attribute(code, groups[group]));
        if (!names[group])
            break;
        for (ssize_t i = 0; i < api.tuple_size(names[group]) && slot < limit; i++) {
            py_object *name = api.tuple_item(names[group], i);
            bool has_two_slots = api.layout && api.layout->repeats_argument_cells;
            if (group == 1 && !has_two_slots && api.contains(names[0], name))
                continue;
            py_object *value = read_variable(frame, slots, slot++, name);
            if (value)
                visit(context, python_text(name), value);
        }
    }
    for (size_t group = 0; group < COUNT_OF(groups); group++)
        python.release(names[group]);
}
