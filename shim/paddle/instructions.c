#include "shim/paddle/instructions.h"

#include <stdatomic.h>

#include "shim/paddle/hooks.h"

enum { ENTRY_BITS = 14 };

/* `check` is the address XOR the facts, so halves that two threads wrote match neither. */
static struct entry {
    _Atomic uint64_t facts, check;
} entries[1 << ENTRY_BITS];

static void (*construct)(void *instruction, size_t id, const void *place);

static struct entry *entry_of(const void *instruction) {
    return &entries[(uintptr_t)instruction * 0x9E3779B97F4A7C15u >> (64 - ENTRY_BITS)];
}

PER_OP bool instructions_find(const void *instruction, struct instruction_facts *facts) {
    const struct entry *entry = entry_of(instruction);
    uint64_t packed = entry->facts;
    if ((entry->check ^ packed) != (uintptr_t)instruction)
        return false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it was packed to be written at once
    struct paddle_op *op = (struct paddle_op *)(packed >> 16);
    *facts = (struct instruction_facts){op, (uint8_t)(packed >> 8), (uint8_t)packed};
    return true;
}

/* Unless we hear of each new instruction, we cannot tell when an address has been used again. */
void instructions_add(const void *instruction, struct instruction_facts facts) {
    if (!construct || (uintptr_t)facts.op >> 48)
        return;
    struct entry *entry = entry_of(instruction);
    uint64_t packed = (uintptr_t)facts.op << 16 | (uint64_t)facts.dtype << 8 | facts.backend;
    entry->facts = packed;
    entry->check = packed ^ (uintptr_t)instruction;
}

static void on_construct(void *instruction, size_t id, const void *place) {
    entry_of(instruction)->check = 0;
    construct(instruction, id, place);
}

struct redirect paddle_instruction_redirects[] = {
    {WRAP(SYMBOL_NEW_INSTRUCTION, on_construct, construct)},
    {0},
};
