#include "shim/torch/direct.h"

#include <errno.h>
#include <unwind.h>

#include "common/base/text.h"
#include "common/base/user_spelling.h"
#include "common/env/job_env.h"
#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/elf_imports.h"
#include "shim/libraries.h"
#include "shim/recorder.h"
#include "shim/torch/abi_calls.h"
#include "shim/torch/direct_ops.h"
#include "shim/torch/observer.h"

#define ENTRIES_MAX 128

enum { CHECKS_TO_PASS = 3, DEPTH_MAX = 16 };

static struct entry {
    _Atomic(const struct torch_op *) op; /* once it has earned the path */
    struct signature signature;
    atomic_bool has_failed;
    atomic_uint checks_passed;
    const char *name; /* in PyTorch's table of symbols, and not ended by a NUL */
    size_t name_length;
} entries[ENTRIES_MAX];
static size_t entry_count;

/* The stubs use these two. */
static __attribute__((used)) torch_entry *originals[ENTRIES_MAX];
static __attribute__((used)) THREAD_LOCAL unsigned entered;

struct direct_call {
    struct entry *entry;
    union call_words words;
};

static THREAD_LOCAL struct {
    const struct direct_call *starting, *to_check;
    unsigned depth;
    const void *open[DEPTH_MAX]; /* compared and never followed: a coroutine may move the stack */
} thread;

static inline void leave(unsigned depth, const void *call) {
    thread.depth = depth;
    thread.starting = thread.to_check = NULL;
    observer_end(call, NULL);
}

/* The unwinder calls this as an exception leaves on_call. */
static __attribute__((used)) _Unwind_Reason_Code on_unwind(int version, _Unwind_Action actions) {
    (void)version;
    unsigned depth = thread.depth - 1;
    if ((actions & _UA_CLEANUP_PHASE) && thread.depth)
        leave(depth, depth < DEPTH_MAX ? thread.open[depth] : &thread);
    return _URC_CONTINUE_UNWIND;
}

STATIC_OBJECT_HOOK(on_call, object_place result, CALL_PARAMETERS) {
    ON_UNWIND(on_unwind);
    unsigned index = entered, depth = thread.depth++;
    const struct direct_call call = {&entries[index], CALL_WORDS(result)};
    if (depth < DEPTH_MAX)
        thread.open[depth] = thread.starting = &call;
    object_return returned =
        CALL_FOR_OBJECT(originals[index], object_address(result), CALL_ARGUMENTS);
    leave(depth, &call);
    return returned;
}

#ifdef SHIM_IS_LOADABLE
/* The stubs reach thread-locals at a fixed offset, so this build has none. */
static const char direct_stubs[ENTRIES_MAX * CALL_STUB_SIZE];
#else
/* One stub for each entry. It goes straight on to PyTorch inside a kernel and while the thread
 * rests. */
CALL_STUBS(direct_stubs, ENTRIES_MAX, originals, observer_in_kernel, budget_thread_rests, entered,
           on_call);
#endif

bool direct_take(bool is_allowed) {
    const struct direct_call *call = thread.starting;
    thread.starting = thread.to_check = NULL;
    if (!call)
        return false;
    const struct entry *entry = call->entry;
    const struct torch_op *op = atomic_load_explicit(&entry->op, memory_order_acquire);
    if (!op || !is_allowed) {
        thread.to_check = call;
        return false;
    }
    struct torch_value values[CALL_ARGUMENTS_MAX];
    abi_box(&entry->signature, &call->words, values);
    observer_begin(call, op, (struct torch_values){values, entry->signature.count});
    return true;
}

static bool is_entry_of(const struct entry *entry, const struct torch_op *op) {
    if (!text_starts_with(op->name, "aten::"))
        return false;
    const char *name = op->name + strlen("aten::");
    size_t length = strlen(name);
    return length <= entry->name_length && memcmp(name, entry->name, length) == 0;
}

static bool agrees(const struct direct_call *call, const struct torch_op *op,
                   struct torch_values inputs) {
    const struct entry *entry = call->entry;
    if (!is_entry_of(entry, op) || (!entry->op && !abi_can_box(&entry->signature, &call->words)))
        return false;
    struct torch_value values[CALL_ARGUMENTS_MAX];
    abi_box(&entry->signature, &call->words, values);
    return abi_boxed_alike(&entry->signature, values, inputs) &&
           measure_alike(op, (struct torch_values){values, inputs.count}, inputs);
}

void direct_check(const struct torch_record *record) {
    const struct direct_call *call = thread.to_check;
    const struct torch_op *op;
    thread.to_check = NULL;
    if (!call || call->entry->has_failed || torch_op_find(record, &op))
        return;
    KEEP_ERRNO;
    struct entry *entry = call->entry;
    if (!agrees(call, op, abi_inputs(record))) {
        entry->has_failed = true;
        recorder_note(NOTE_DIRECT_FAILED, op->name);
    } else if (!entry->op && ++entry->checks_passed == CHECKS_TO_PASS) {
        static atomic_bool is_noted;
        entry->op = op;
        if (is_first_time(&is_noted))
            recorder_note(NOTE_DIRECT, op->name);
    }
    if (entry->has_failed)
        entry->op = NULL;
}

/* Another preloaded tool may stand in front of the op, and keeps its place. */
static torch_entry *find_original(const char *symbol) {
    void *address = library_symbol(abi.library_path, symbol);
    void *first_in_line = library_global(symbol);
    torch_entry *original = NULL;
    if (!first_in_line || first_in_line == address)
        library_bind((void *)&original, address);
    return original;
}

static const void *find_stub(const char *symbol) {
    size_t length;
    bool returns_object;
    const char *name = abi_entry_name(symbol, &length);
    if (!name || !direct_ops_include(name, length, &returns_object))
        return NULL;
    torch_entry *original = find_original(symbol);
    if (!original)
        return NULL;
    size_t index = 0;
    while (index < entry_count && originals[index] != original)
        index++;
    if (index == entry_count) {
        if (index == ENTRIES_MAX ||
            abi_read_signature(symbol, returns_object, &entries[index].signature))
            return NULL;
        entries[index].name = name;
        entries[index].name_length = length;
        originals[entry_count++] = original;
    }
    return direct_stubs + index * CALL_STUB_SIZE;
}

const void *direct_entry(const char *symbol) {
    return entry_count ? find_stub(symbol) : NULL;
}

void direct_start(const char *library) {
    if (!SHIM_IS_PRELOADED || typed_is(job_env_get(ENV_DIRECT), "off"))
        return;
    imports_redirect_chosen(abi_core_path(), IMPORTS_ANY, find_stub);
    imports_redirect_chosen(library, IMPORTS_ANY, find_stub);
}
