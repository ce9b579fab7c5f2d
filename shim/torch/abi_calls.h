/* How the arguments of a C++ entry to an op, at::_ops::NAME::call, lie in the registers and on the
 * stack. The symbol's name gives their types, so nothing is assumed of a version.
 * Any thread, once abi_probe has passed. */
#ifndef SHIM_TORCH_ABI_CALLS_H
#define SHIM_TORCH_ABI_CALLS_H

#include "shim/torch/abi.h"

#define ABI_ENTRY_PREFIX "_ZN2at4_ops"

enum { CALL_ARGUMENTS_MAX = 10 };

/* A hook of this type passes on the arguments of any call that has a signature. */
typedef object_return torch_entry(object_place result, CALL_PARAMETERS);

struct signature {
    uint8_t count;
    struct {
        uint8_t reading, word;
    } arguments[CALL_ARGUMENTS_MAX];
};

/* If the symbol is an op's entry, returns its NAME, which is `*length` bytes long. Else NULL. */
const char *abi_entry_name(const char *symbol, size_t *length);

/* `returns_object` is as in processor.h. Allocates, briefly.
 * -ENOTSUP if an argument is of a type that cannot be read, or there are too many. */
int abi_read_signature(const char *symbol, bool returns_object, struct signature *signature);

/* Whether a pointer to words can be followed. Makes a system call. */
bool abi_is_mapped(uintptr_t address);

/* Whether every argument that abi_box would follow points at memory. Makes system calls. */
bool abi_can_box(const struct signature *signature, const union call_words *words);

/* Gives the arguments as the dispatcher would box them, but for numbers and lists of numbers that
 * tell nothing of the work: those are None. The values borrow from the call. */
void abi_box(const struct signature *signature, const union call_words *words,
             struct torch_value values[CALL_ARGUMENTS_MAX]);

/* Whether abi_box gave what the dispatcher did. */
bool abi_boxed_alike(const struct signature *signature, const struct torch_value *ours,
                     struct torch_values theirs);

#endif
