/* What processor.h lists, for x86-64 by the System V rules. */
#ifndef SHIM_PROCESSOR_X86_64_H
#define SHIM_PROCESSOR_X86_64_H

#include <elf.h>

#include "shim/processor/result_first.h"

#define PROCESSOR_IS_KNOWN true

#define EXPORT_HOOK ASM_EXPORT
#define ON_UNWIND ASM_PERSONALITY
#define CALLER_FRAME ((uintptr_t)__builtin_frame_address(0))

enum { CALL_REGISTERS = 6 };

struct stack_words {
    uintptr_t words[CALL_STACK_WORDS];
};

union call_words {
    struct {
        uintptr_t registers[CALL_REGISTERS];
        struct stack_words on_stack;
    };
    uintptr_t all[CALL_REGISTERS + CALL_STACK_WORDS];
};

#define CALL_PARAMETERS                                                                            \
    uintptr_t r1, uintptr_t r2, uintptr_t r3, uintptr_t r4, uintptr_t r5, double d0, double d1,    \
        double d2, double d3, struct stack_words stack
#define CALL_ARGUMENTS r1, r2, r3, r4, r5, d0, d1, d2, d3, stack
#define CALL_WORDS(result)                                                                         \
    {.registers = {(uintptr_t)object_address(result), r1, r2, r3, r4, r5}, .on_stack = stack}

static inline struct call_room call_start(bool returns_object) {
    return (struct call_room){.registers = returns_object};
}

/* A class of more than two words goes on the stack. So does one for which too few registers are
 * left, and later arguments may still take those. */
static inline unsigned call_place(struct call_room *room, unsigned words, unsigned doubles) {
    const bool fits = words <= 2 && room->registers + words <= CALL_REGISTERS;
    const unsigned first = fits ? room->registers : CALL_REGISTERS + room->stack_words;
    room->registers += fits ? words : 0;
    room->doubles += fits ? doubles : 0;
    room->stack_words += fits ? 0 : words + doubles;
    return first;
}

// clang-format off
#define CALL_STUBS(name, count, originals, skip, also_skip, entered, hook)                         \
    ASM_FUNCTION(name,                                                                             \
        ASM_EACH_STUB(count,                                                                       \
            "endbr64\n"                                                                            \
            "movl $stub_index, %r11d\n"                                                            \
            "jmp 1f\n")                                                                            \
        "1: movq " #skip "@gottpoff(%rip), %rax\n"                                                 \
        "movq " #also_skip "@gottpoff(%rip), %r10\n"                                               \
        "movzbl %fs:(%rax), %eax\n"                                                                \
        "orb %fs:(%r10), %al\n"                                                                    \
        "jnz 2f\n"                                                                                 \
        "movq " #entered "@gottpoff(%rip), %rax\n"                                                 \
        "movl %r11d, %fs:(%rax)\n"                                                                 \
        "jmp " #hook "\n"                                                                          \
        "2: leaq " #originals "(%rip), %rax\n"                                                     \
        "jmp *(%rax, %r11, 8)\n");                                                                 \
    extern const char (name)[] ASM_HIDDEN

#define DLSYM_STUB(name, hook)                                                                     \
    ASM_FUNCTION(name,                                                                             \
        "endbr64\n"                                                                                \
        "leaq 1(%rdi), %rax\n"                                                                     \
        "cmpq $1, %rax\n"                                                                          \
        "ja " #hook "\n"                                                                           \
        "jmp dlsym@PLT\n");                                                                        \
    extern const char (name)[] ASM_HIDDEN
// clang-format on

static inline bool processor_is_import(uint64_t type) {
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

static inline uint64_t processor_cycles(void) {
    return __builtin_ia32_rdtsc();
}

static inline bool processor_take_overflow(void) {
    enum { DIVIDED_BY_ZERO = 1 << 2, OVERFLOWED = 1 << 3, FLAGS = DIVIDED_BY_ZERO | OVERFLOWED };
    const unsigned status = __builtin_ia32_stmxcsr();
    if (status & FLAGS)
        __builtin_ia32_ldmxcsr(status & ~(unsigned)FLAGS);
    return status & FLAGS;
}

#endif
