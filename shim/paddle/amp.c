#include "shim/paddle/amp.h"

#include <stdatomic.h>
#include <string.h>

#include "common/model/notes.h"
#include "common/rules/paddle_names.h"
#include "shim/attributes.h"
#include "shim/paddle/hooks.h"
#include "shim/recorder.h"
#include "shim/sites/python.h"

static PER_BLOCK atomic_bool was_used;

static int32_t (*amp_dtype)(const void *attributes);
static int32_t (*decide_in_program)(const struct paddle_string *name, const void *inputs);

bool amp_was_used(void) {
    return was_used;
}

/* The settings belong to the thread, so any object will do. */
bool amp_is_on(void) {
    return paddle_amp_level_name(paddle_abi.amp_level(&paddle_thread));
}

/* Paddle changes its sets in place. We take one share in each, and keep it. The GIL guards this. */
static bool is_listed(enum paddle_amp_list list, const char *name) {
    static const struct paddle_name_set *sets[AMP_LIST_COUNT];
    if (!sets[list]) {
        struct paddle_shared_set shared;
        CALL_FOR_OBJECT(paddle_abi.amp_lists[list], &shared, paddle_abi.amp_operators());
        sets[list] = shared.set;
    }
    for (const struct paddle_name_node *node = sets[list]->first; node; node = node->next)
        if (strcmp(node->name.data, name) == 0)
            return true;
    return false;
}

enum reason amp_look_up(const char *list_name, struct amp_settings settings) {
    if (!paddle_abi.has_amp_lists || !list_name)
        return REASON_UNKNOWN;
    bool is_allowed = is_listed(AMP_LIST_ALLOW, list_name);
    if (!is_allowed && (settings.level == PADDLE_LEVEL_OD || is_listed(AMP_LIST_BLOCK, list_name)))
        return REASON_POLICY;
    bool is_fp16 = paddle_dtype(settings.dtype) == DTYPE_FP16;
    if (is_listed(is_fp16 ? AMP_LIST_NO_FP16 : AMP_LIST_NO_BF16, list_name))
        return REASON_NO_KERNEL;
    return is_allowed ? REASON_NONE : REASON_PROMOTION;
}

enum reason amp_look_up_as_built(const struct paddle_op *op, struct amp_settings *settings) {
    const struct paddle_op *forward = paddle_op_forward(op);
    if (!forward)
        return REASON_UNKNOWN;
    *settings = (struct amp_settings){forward->built.level, forward->built.dtype};
    return forward->built.reason;
}

/* The lists are gone by the time that the program runs. An op that was built in low precision says
 * nothing of its fp32 namesakes. */
static int32_t on_decide_in_program(const struct paddle_string *name, const void *inputs) {
    int32_t dtype = decide_in_program(name, inputs);
    const struct amp_settings settings = amp_decision();
    amp_forget_decision();
    const struct paddle_op *listed = paddle_op_find(name, SPELLING_LEGACY);
    struct paddle_op *op = listed ? paddle_op_named(listed->name) : NULL;
    if (!op || !settings.level || paddle_dtype(dtype) != DTYPE_FP32)
        return dtype;
    enum reason reason =
        python_state() == PYTHON_RUNNING ? amp_look_up(name->data, settings) : REASON_UNKNOWN;
    op->built.reason = op->built.level && op->built.reason != reason ? REASON_UNKNOWN : reason;
    op->built.dtype = (uint8_t)settings.dtype;
    op->built.level = (uint8_t)settings.level;
    return dtype;
}

/* A missing kernel is not an error: it is the one empty kernel. */
static bool has_kernel_on(const char *name, uint8_t backend, int32_t dtype) {
    const struct paddle_kernel_key key = {
        backend, backend == PADDLE_BACKEND_ONEDNN ? PADDLE_LAYOUT_ONEDNN : 0, dtype};
    const void *factory = paddle_abi.kernel_factory();
    return paddle_abi.select(factory, &(struct paddle_string){name, strlen(name), ""}, &key) !=
           paddle_abi.select(factory, &(struct paddle_string){"", 0, ""}, &key);
}

static bool has_kernel(const char *name, int32_t dtype, struct paddle_backends backends,
                       bool is_static) {
    return has_kernel_on(name, backends.asked, dtype) ||
           has_kernel_on(name, backends.used, dtype) ||
           (backends.used == PADDLE_BACKEND_GPU &&
            has_kernel_on(name, PADDLE_BACKEND_CUDNN, dtype)) ||
           (backends.used == PADDLE_BACKEND_CUDNN &&
            has_kernel_on(name, PADDLE_BACKEND_GPU, dtype)) ||
           (backends.used == PADDLE_BACKEND_CPU && is_static &&
            has_kernel_on(name, PADDLE_BACKEND_ONEDNN, dtype));
}

/* A few kernels are not named after their op. The fp32 one proves that we have the name. */
bool amp_lacks_kernel(const struct paddle_op *op, int32_t dtype, struct paddle_backends backends,
                      bool is_static) {
    char name[ROW_NAME_MAX + 1];
    paddle_name_of_forward(op->name, name);
    return paddle_abi.kernel_factory && paddle_abi.select &&
           has_kernel(name, PADDLE_FP32, backends, is_static) &&
           !has_kernel(name, dtype, backends, is_static);
}

void amp_note_settings(struct amp_settings settings) {
    static PER_JOURNAL atomic_bool noted_levels[PADDLE_LEVEL_OD + 1], noted_dtypes[DTYPE_COUNT];
    const enum dtype dtype = paddle_dtype(settings.dtype);
    if (is_first_time(&noted_levels[settings.level])) {
        was_used = true;
        recorder_note_flag(NOTE_AMP_LEVEL_PREFIX, paddle_amp_level_name(settings.level));
    }
    if (is_first_time(&noted_dtypes[dtype]))
        recorder_note_flag(NOTE_AUTOCAST_PREFIX, dtype_names[dtype]);
}

static int32_t on_amp_dtype(const void *attributes) {
    int32_t code = amp_dtype(attributes), level = paddle_abi.amp_level(attributes);
    if (paddle_amp_level_name(level) && dtype_is_low_precision(paddle_dtype(code))) {
        paddle_thread.decision = (struct amp_settings){level, code};
        amp_note_settings(paddle_thread.decision);
    }
    return code;
}

struct redirect paddle_amp_redirects[] = {
    {WRAP(SYMBOL_AMP_DTYPE, on_amp_dtype, amp_dtype), .is_required = true},
    {WRAP(SYMBOL_DECIDE_IN_PROGRAM, on_decide_in_program, decide_in_program)},
    {0},
};

struct redirect paddle_older_amp_redirects[] = {
    {WRAP(SYMBOL_TRACERS_AMP_DTYPE, on_amp_dtype, amp_dtype), .is_required = true},
    {0},
};
