#include "shim/torch/remarks.h"

#include <stdatomic.h>
#include <stdio.h>

#include "common/notes.h"
#include "common/text.h"
#include "shim/recorder.h"

enum { CUSTOM_OPS_NAMED = 8 };

#define COMPILED(subject) NOTE_BLIND_PREFIX BLIND_COMPILED ":" subject

static const struct {
    const char *prefix, *key, *detail;
} bypasses[] = {
    {TORCH_COMPILED_SCOPE, COMPILED("dynamo"),
     "torch.compile ran: work in its fused kernels is not counted"},
    {"LlgaPartition", COMPILED("llga"),
     "TorchScript fused ops through oneDNN: their work is not counted"},
    {"aten::to_mkldnn", COMPILED("mkldnn"),
     "tensors were put in oneDNN's layout: TorchScript's work on those is not counted"},
};

PER_OP void remark_if_bypass(const char *name) {
    static atomic_bool noted[COUNT_OF(bypasses)];
    for (size_t i = 0; i < COUNT_OF(bypasses); i++)
        if (name[0] == bypasses[i].prefix[0] && !noted[i] &&
            text_starts_with(name, bypasses[i].prefix) && !atomic_exchange(&noted[i], true))
            recorder_note(bypasses[i].key, bypasses[i].detail);
}

void remark_library(const char *path) {
    if (text_ends_with(path, ".wrapper.so") || strstr(path, "/data/aotinductor/"))
        recorder_note(COMPILED("aoti"), "an AOTInductor model was loaded: its work is not counted");
}

PER_OP void remark_autocast(uint64_t autocast_keys) {
    static atomic_uint noted;
    enum dtype dtype = abi_autocast_dtype(autocast_keys);
    if (atomic_load_explicit(&noted, memory_order_relaxed) & 1u << dtype)
        return;
    noted |= 1u << dtype;
    char key[32];
    snprintf(key, sizeof key, NOTE_AUTOCAST_PREFIX "%s", dtype_names[dtype]);
    recorder_note(key, "1");
}

void remark_custom_kernel(const struct torch_op *op) {
    static _Atomic(const struct torch_op *) noted[CUSTOM_OPS_NAMED];
    for (size_t i = 0; i < CUSTOM_OPS_NAMED; i++) {
        const struct torch_op *other = noted[i];
        if (!other && atomic_compare_exchange_strong(&noted[i], &other, op)) {
            char key[NOTE_KEY_MAX], detail[ROW_NAME_MAX + 100];
            snprintf(key, sizeof key, NOTE_BLIND_PREFIX BLIND_CUSTOM_OP ":%s", op->name);
            snprintf(detail, sizeof detail,
                     "the FLOPs of any kernel that %s runs by itself are not counted", op->name);
            recorder_note(key, detail);
            return;
        }
        if (other == op)
            return;
    }
}
