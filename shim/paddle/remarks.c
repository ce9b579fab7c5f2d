/* Facts about a Paddle run that are not counts: its AMP settings, its devices' names, its profiler,
 * and work that goes around the counter. */
#include <stdatomic.h>
#include <stdio.h>

#include "common/notes.h"
#include "shim/gpu/gpu.h"
#include "shim/paddle/abi.h"
#include "shim/paddle/hooks.h"
#include "shim/recorder.h"

static int32_t (*amp_dtype)(const void *attributes);
static void (*prepare_profiler)(void *profiler);
static size_t (*device_type_id)(void *map, const struct paddle_string *name);

static void note_once(atomic_uint *noted, unsigned bit, const char *prefix, const char *name) {
    if (atomic_load_explicit(noted, memory_order_relaxed) & 1u << bit)
        return;
    *noted |= 1u << bit;
    char key[32];
    snprintf(key, sizeof key, "%s%s", prefix, name);
    recorder_note(key, "1");
}

static int32_t on_amp_dtype(const void *attributes) {
    static atomic_uint levels, dtypes;
    int32_t code = amp_dtype(attributes), level = paddle_abi.amp_level(attributes);
    const char *level_name = paddle_amp_level_name(level);
    enum dtype dtype = paddle_dtype(code);
    if (level_name && dtype_is_low_precision(dtype)) {
        note_once(&levels, (unsigned)level, NOTE_AMP_LEVEL_PREFIX, level_name);
        note_once(&dtypes, dtype, NOTE_AUTOCAST_PREFIX, dtype_names[dtype]);
    }
    return code;
}

static size_t on_device_type_id(void *map, const struct paddle_string *name) {
    size_t id = device_type_id(map, name);
    paddle_device_learn(id, name);
    return id;
}

static void on_prepare_profiler(void *profiler) {
    gpu_yield("paddle.profiler");
    prepare_profiler(profiler);
}

/* Defines on_NAME, which notes a blind spot the first time that it is called. */
#define BYPASS(name, kind, detail)                                                                 \
    static paddle_any_call *real_##name;                                                           \
    static void *on_##name(ANY_PARAMETERS) {                                                       \
        static atomic_bool noted;                                                                  \
        if (!noted && !atomic_exchange(&noted, true))                                              \
            recorder_note(NOTE_BLIND_PREFIX kind, detail);                                         \
        return real_##name(ANY_ARGUMENTS);                                                         \
    }
#define WATCH(symbol, name) {WRAP(symbol, on_##name, real_##name)}

#define LEGACY                                                                                     \
    "Paddle's legacy executor ran a program, and its ops are not counted: save the program and "   \
    "give it to 'ampprof analyze'"
#define CUSTOM                                                                                     \
    "the work of Paddle's custom C++ ops is not counted, apart from the ops that they call"

BYPASS(interpreter, BLIND_LEGACY_EXECUTOR, LEGACY)
BYPASS(executor, BLIND_LEGACY_EXECUTOR, LEGACY)
BYPASS(predictor, BLIND_LEGACY_EXECUTOR, LEGACY)
BYPASS(cinn, BLIND_COMPILED ":cinn", "CINN ran: work in its fused kernels is not counted")
BYPASS(tensorrt, BLIND_COMPILED ":tensorrt", "a TensorRT engine ran: its work is not counted")
BYPASS(engine, BLIND_COMPILED ":engine", "a device's own engine ran: its work is not counted")
BYPASS(static_op, BLIND_CUSTOM_OP ":paddle", CUSTOM)
BYPASS(eager_op, BLIND_CUSTOM_OP ":paddle", CUSTOM)

struct redirect paddle_remark_redirects[] = {
    {WRAP(SYMBOL_AMP_DTYPE, on_amp_dtype, amp_dtype), .is_required = true},
    {WRAP(SYMBOL_DEVICE_TYPE_ID, on_device_type_id, device_type_id)},
    {WRAP(SYMBOL_PREPARE_PROFILER, on_prepare_profiler, prepare_profiler)},
    WATCH(SYMBOL_LEGACY_INTERPRETER, interpreter),
    WATCH(SYMBOL_LEGACY_EXECUTOR, executor),
    WATCH(SYMBOL_LEGACY_PREDICTOR, predictor),
    WATCH(SYMBOL_CINN, cinn),
    WATCH(SYMBOL_TENSORRT, tensorrt),
    WATCH(SYMBOL_CUSTOM_ENGINE, engine),
    WATCH(SYMBOL_STATIC_CUSTOM_OP, static_op),
    WATCH(SYMBOL_EAGER_CUSTOM_OP, eager_op),
    {0},
};
