/* Facts about a Paddle run that are not counts: its devices' names, its profiler,
 * and work that goes around the counter. */
#include <stdatomic.h>

#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/gpu/gpu.h"
#include "shim/paddle/abi.h"
#include "shim/paddle/hooks.h"
#include "shim/recorder.h"

static void (*prepare_profiler)(void *profiler);
static size_t (*device_type_id)(void *map, const struct paddle_string *name);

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
    STATIC_OBJECT_HOOK(on_##name, object_place result, ANY_PARAMETERS) {                           \
        static PER_JOURNAL atomic_bool noted;                                                      \
        if (is_first_time(&noted))                                                                 \
            recorder_note(NOTE_BLIND_PREFIX kind, detail);                                         \
        return PASS_ON(real_##name);                                                               \
    }
#define WATCH(symbol, name) {WRAP(symbol, on_##name, real_##name)}

#define LEGACY                                                                                     \
    "the legacy executor's ops are not counted in this build of Paddle: save the program and "     \
    "give it to 'ampprof analyze'"
#define CUSTOM                                                                                     \
    "the work of Paddle's custom C++ ops is not counted, apart from the ops that they call"

BYPASS(legacy, BLIND_LEGACY_EXECUTOR, LEGACY)
BYPASS(cinn, BLIND_COMPILED ":cinn", "CINN ran: work in its fused kernels is not counted")
BYPASS(tensorrt, BLIND_COMPILED ":tensorrt", "a TensorRT engine ran: its work is not counted")
BYPASS(engine, BLIND_COMPILED ":engine", "a device's own engine ran: its work is not counted")
BYPASS(static_op, BLIND_CUSTOM_OP ":paddle", CUSTOM)
BYPASS(eager_op, BLIND_CUSTOM_OP ":paddle", CUSTOM)

struct redirect paddle_legacy_bypasses[] = {WATCH(SYMBOL_BUILD_LIST, legacy), {0}};

struct redirect paddle_note_redirects[] = {
    {WRAP(SYMBOL_DEVICE_TYPE_ID, on_device_type_id, device_type_id)},
    {WRAP(SYMBOL_PREPARE_PROFILER, on_prepare_profiler, prepare_profiler)},
    WATCH(SYMBOL_CINN, cinn),
    WATCH(SYMBOL_TENSORRT, tensorrt),
    WATCH(SYMBOL_CUSTOM_ENGINE, engine),
    WATCH(SYMBOL_STATIC_CUSTOM_OP, static_op),
    WATCH(SYMBOL_EAGER_CUSTOM_OP, eager_op),
    {0},
};
