#include "shim/torch/run_notes.h"

#include <stdatomic.h>
#include <stdio.h>

#include "common/base/id.h"
#include "common/base/text.h"
#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/recorder.h"

enum { NAMED_MAX = 8 }; /* of each kind of blind spot */

#define COMPILED(subject) NOTE_BLIND_PREFIX BLIND_COMPILED ":" subject

static const struct {
    const char *prefix, *key, *detail;
} bypasses[] = {
    {"LlgaPartition", COMPILED("llga"),
     "TorchScript fused ops through oneDNN: their work is not counted"},
    {"aten::to_mkldnn", COMPILED("mkldnn"),
     "tensors were put in oneDNN's layout: TorchScript's work on those is not counted"},
};

void remark_if_bypass(const char *name) {
    static PER_JOURNAL atomic_bool noted[COUNT_OF(bypasses)];
    for (size_t i = 0; i < COUNT_OF(bypasses); i++)
        if (name[0] == bypasses[i].prefix[0] && text_starts_with(name, bypasses[i].prefix) &&
            is_first_time(&noted[i]))
            recorder_note(bypasses[i].key, bypasses[i].detail);
}

static atomic_bool has_helper, has_unread;
static char unread_detail[512];

static void note_unread(void) {
    static PER_JOURNAL atomic_bool noted;
    if (*unread_detail && is_first_time(&noted))
        recorder_note(COMPILED("dynamo"), unread_detail);
}

void remark_helper(void) {
    has_helper = true;
}

void remark_unread(const char *why) {
    if (is_first_time(&has_unread))
        snprintf(unread_detail, sizeof unread_detail,
                 "torch.compile made a graph whose fused kernels are not counted: %s", why);
    note_unread();
}

bool remark_compiled_scope(void) {
    if (!has_helper)
        remark_unread("ampprof could not start its helper in this Python");
    note_unread();
    return has_unread;
}

void remark_library(const char *path) {
    if (text_ends_with(path, ".wrapper.so") || strstr(path, "/data/aotinductor/"))
        recorder_note_for_good(COMPILED("aoti"),
                               "an AOTInductor model was loaded: its work is not counted");
}

void remark_autocast(uint64_t autocast_keys) {
    static PER_JOURNAL atomic_bool noted[DTYPE_COUNT];
    const enum dtype dtype = abi_autocast_dtype(autocast_keys);
    if (is_first_time(&noted[dtype]))
        recorder_note_flag(NOTE_AUTOCAST_PREFIX, dtype_names[dtype]);
}

/* True the first time for each of the first few ids, none of which is 0. */
static bool is_new_id(_Atomic uint64_t noted[NAMED_MAX], uint64_t id) {
    for (size_t i = 0; i < NAMED_MAX; i++) {
        uint64_t other = noted[i];
        if (!other && atomic_compare_exchange_strong(&noted[i], &other, id))
            return true;
        if (other == id)
            break;
    }
    return false;
}

void remark_custom_kernel(const struct torch_op *op) {
    static PER_JOURNAL _Atomic uint64_t noted[NAMED_MAX];
    if (!is_new_id(noted, (uintptr_t)op))
        return;
    char key[NOTE_KEY_MAX], detail[ROW_NAME_MAX + 100];
    snprintf(key, sizeof key, NOTE_BLIND_PREFIX BLIND_CUSTOM_OP ":%s", op->name);
    snprintf(detail, sizeof detail,
             "the FLOPs of any kernel that %s runs by itself are not counted", op->name);
    recorder_note(key, detail);
}

void remark_own_kernels(const char *subject, const char *name, bool may_multiply) {
    static PER_JOURNAL _Atomic uint64_t noted[2][NAMED_MAX];
    if (!is_new_id(noted[may_multiply], id_hash(ID_HASH_START, name) | 1))
        return;
    char key[NOTE_KEY_MAX], detail[ROW_NAME_MAX + 200];
    snprintf(key, sizeof key, NOTE_BLIND_PREFIX "%s:%s",
             may_multiply ? BLIND_OWN_KERNELS : BLIND_LIGHT_KERNELS, name);
    snprintf(detail, sizeof detail, "%s %s works outside PyTorch's ops, %s", subject, name,
             may_multiply ? "and any matmuls in that work are not counted"
                          : "but does not seem to multiply matrices there");
    recorder_note(key, detail);
}
