#include "shim/paddle/decorators.h"

#include <stdatomic.h>

#include "common/base/text.h"
#include "common/rules/paddle_names.h"
#include "shim/attributes.h"
#include "shim/paddle/hooks.h"
#include "shim/sites/frames.h"
#include "shim/sites/lasting_texts.h"

/* The lists hold legacy names, with spaces between them. */
static struct {
    _Atomic(const char *) allowed, blocked, unsupported;
    atomic_int level, dtype;
    atomic_bool has_guard; /* it lowers only what a guard encloses */
    atomic_bool asks_cpu;  /* for its kernels; the other decorator asks the GPU */
} latest;

static void *(*append_op)(void *block);

static const char *keep_list(py_object *lists, const char *name) {
    py_object *joined = python_join(python_own_attribute(lists, name));
    const char *kept = texts_keep(python_text(joined));
    python.release(joined);
    return kept;
}

static void read_decorator(py_object *optimizer, py_object *lists) {
    const bool is_bf16_form = python_own_attribute(lists, "bf16_list");
    const char *level = python_text(python_own_attribute(optimizer, "_amp_level"));
    const char *dtype = python_text(python_own_attribute(lists, "amp_dtype"));
    const bool is_pure = strcmp(level, "O2") == 0 ||
                         python_is_true(python_own_attribute(optimizer, "_use_pure_bf16"));
    const struct amp_settings settings = {
        is_pure                    ? PADDLE_LEVEL_O2
        : strcmp(level, "OD") == 0 ? PADDLE_LEVEL_OD
                                   : PADDLE_LEVEL_O1,
        is_bf16_form || strcmp(dtype, "bfloat16") == 0 ? PADDLE_BF16 : PADDLE_FP16};
    latest.allowed = keep_list(lists, is_bf16_form ? "bf16_list" : "white_list");
    latest.blocked = keep_list(lists, is_bf16_form ? "fp32_list" : "black_list");
    latest.unsupported = keep_list(lists, "unsupported_list");
    latest.has_guard =
        is_pure && python_is_true(python_own_attribute(
                       optimizer, is_bf16_form ? "_use_bf16_guard" : "_use_fp16_guard"));
    latest.asks_cpu = is_bf16_form;
    latest.dtype = settings.dtype;
    latest.level = settings.level;
    amp_note_settings(settings);
}

/* A decorated optimizer adds the gradient ops just after it has rewritten the forward ones. */
static void look_for_decorator(void) {
    static const py_object *last_lists; /* of the op before; the GIL guards it */
    KEEP_ERRNO;
    struct python_pause pause;
    python_enter(&pause);
    py_object *optimizer = frames_find_self("/paddle/static/amp/");
    py_object *lists = python_own_attribute(optimizer, "_amp_lists");
    if (lists && lists != last_lists)
        read_decorator(optimizer, lists);
    last_lists = lists;
    python_leave(&pause);
}

static void *on_append_op(void *block) {
    if (python_state() == PYTHON_RUNNING)
        look_for_decorator();
    return append_op(block);
}

enum reason decorator_look_up(const struct paddle_op *op, uint8_t backend,
                              struct amp_settings *settings) {
    *settings = (struct amp_settings){latest.level, latest.dtype};
    if (!settings->level)
        return REASON_UNKNOWN;
    char name[ROW_NAME_MAX + 1];
    paddle_name_of_forward(op->given, name);
    const size_t length = strlen(name);
    const bool is_allowed = text_in_list(name, length, latest.allowed);
    if (text_in_list(name, length, latest.blocked) ||
        (!is_allowed && settings->level == PADDLE_LEVEL_OD))
        return REASON_POLICY;
    if (text_in_list(name, length, latest.unsupported))
        return backend == PADDLE_BACKEND_CPU && !latest.asks_cpu && op_class_has_flops(op->op_class)
                   ? REASON_WRONG_DEVICE
                   : REASON_NO_KERNEL;
    if (latest.has_guard)
        return REASON_NO_AUTOCAST;
    return is_allowed ? REASON_NONE : REASON_PROMOTION;
}

struct redirect paddle_decorator_redirects[] = {
    {WRAP(SYMBOL_APPEND_OP, on_append_op, append_op)},
    {0},
};
