/* What processor.h lists, for aarch64 by the AAPCS64.
 *
 * A returned object's address travels in x8, which C cannot name. So between a stub and C code it
 * travels in d0, and the floating arguments move up. The other registers, the stack and the return
 * address stay as they are, and a stub needs no frame. */
#ifndef SHIM_PROCESSOR_AARCH64_H
#define SHIM_PROCESSOR_AARCH64_H

#include <elf.h>
#include <string.h>

#include "shim/processor/parts.h"

#define PROCESSOR_IS_KNOWN true

#define EXPORT_HOOK ASM_EXPORT
#define ON_UNWIND ASM_PERSONALITY

/* A frame's own address depends on its size, so this is the caller's stack pointer. A clang that
 * cannot tell that gives the caller's frame pointer. */
#ifndef __clang__
#define CALLER_FRAME ((uintptr_t)__builtin_dwarf_cfa())
#elif __has_builtin(__builtin_sponentry)
#define CALLER_FRAME ((uintptr_t)__builtin_sponentry())
#else
#define CALLER_FRAME (*(const uintptr_t *)__builtin_frame_address(0))
#endif

/* `bti c`, which processors without branch protection pass over. */
#define ASM_LANDING "hint 34\n"

/* The bits of two pointers, in d0 and d1. Only aarch64_call_for_object reads the second. */
typedef struct {
    double address, function;
} object_place;

static inline void *object_address(object_place result) {
    void *address;
    memcpy((void *)&address, &result.address, sizeof address);
    return address;
}

static inline object_place aarch64_place(void *address, void (*function)(void)) {
    object_place place;
    memcpy(&place.address, (void *)&address, sizeof address);
    memcpy(&place.function, (void *)&function, sizeof function);
    return place;
}

/* It is called as if it had the function's type. The declaration has none to disagree with. */
extern const char aarch64_call_for_object[] ASM_HIDDEN;

#define CALL_FOR_OBJECT(function, address, ...)                                                    \
    ((__typeof__(&*(function)))(const void *)aarch64_call_for_object)(                             \
        aarch64_place((address), (void (*)(void))(function)), __VA_ARGS__)

// clang-format off
#define AARCH64_HOOK(linkage, name, ...)                                                           \
    static __attribute__((used)) object_return name##_body(__VA_ARGS__);                           \
    ASM_FUNCTION(name,                                                                             \
        linkage                                                                                    \
        ASM_LANDING                                                                                \
        "fmov d5, d3\n"                                                                            \
        "fmov d4, d2\n"                                                                            \
        "fmov d3, d1\n"                                                                            \
        "fmov d2, d0\n"                                                                            \
        "fmov d0, x8\n"                                                                            \
        "b " #name "_body\n");                                                                     \
    ASM_HIDDEN object_return name(__VA_ARGS__);                                                    \
    static object_return name##_body(__VA_ARGS__)
// clang-format on

#define OBJECT_HOOK(name, ...)                                                                     \
    AARCH64_HOOK(".globl " #name "\n.hidden " #name "\n", name, __VA_ARGS__)
#define STATIC_OBJECT_HOOK(name, ...) AARCH64_HOOK("", name, __VA_ARGS__)

enum { CALL_REGISTERS = 8 };

union call_words {
    uintptr_t all[CALL_REGISTERS + CALL_STACK_WORDS];
};

#define CALL_PARAMETERS                                                                            \
    uintptr_t x0, uintptr_t x1, uintptr_t x2, uintptr_t x3, uintptr_t x4, uintptr_t x5,            \
        uintptr_t x6, uintptr_t x7, double d0, double d1, double d2, double d3, uintptr_t s0,      \
        uintptr_t s1, uintptr_t s2, uintptr_t s3, uintptr_t s4, uintptr_t s5
#define CALL_ARGUMENTS x0, x1, x2, x3, x4, x5, x6, x7, d0, d1, d2, d3, s0, s1, s2, s3, s4, s5
#define CALL_WORDS(result)                                                                         \
    {                                                                                              \
        {                                                                                          \
            x0, x1, x2, x3, x4, x5, x6, x7, s0, s1, s2, s3, s4, s5                                 \
        }                                                                                          \
    }

static inline struct call_room call_start(bool returns_object) {
    (void)returns_object;
    return (struct call_room){0};
}

/* A class that mixes integers and doubles takes integer registers, and one of more than two words
 * travels as the address of a copy. Once an argument is on the stack, so are all later ones. */
static inline unsigned call_place(struct call_room *room, unsigned words, unsigned doubles) {
    room->doubles += words ? 0 : doubles;
    words += words ? doubles : 0;
    words = words > 2 ? 1 : words;
    const bool fits = room->registers + words <= CALL_REGISTERS;
    const unsigned first = fits ? room->registers : CALL_REGISTERS + room->stack_words;
    room->registers = fits ? room->registers + words : CALL_REGISTERS;
    room->stack_words += fits ? 0 : words;
    return first;
}

// clang-format off
#define ASM_THREAD_OFFSET(to, variable)                                                            \
    "adrp " to ", :gottprel:" #variable "\n"                                                       \
    "ldr " to ", [" to ", :gottprel_lo12:" #variable "]\n"

/* A jump through x16 may land where a call may. */
#define CALL_STUBS(name, count, originals, skip, also_skip, entered, hook)                         \
    ASM_FUNCTION(name,                                                                             \
        ASM_EACH_STUB(count,                                                                       \
            ASM_LANDING                                                                            \
            "mov x9, stub_index\n"                                                                 \
            "b 1f\n")                                                                              \
        "1: mrs x10, tpidr_el0\n"                                                                  \
        ASM_THREAD_OFFSET("x11", skip)                                                             \
        ASM_THREAD_OFFSET("x12", also_skip)                                                        \
        "ldrb w11, [x10, x11]\n"                                                                   \
        "ldrb w12, [x10, x12]\n"                                                                   \
        "orr w11, w11, w12\n"                                                                      \
        "cbnz w11, 2f\n"                                                                           \
        ASM_THREAD_OFFSET("x11", entered)                                                          \
        "str w9, [x10, x11]\n"                                                                     \
        "b " #hook "\n"                                                                            \
        "2: adrp x10, " #originals "\n"                                                            \
        "add x10, x10, :lo12:" #originals "\n"                                                     \
        "ldr x16, [x10, x9, lsl 3]\n"                                                              \
        "br x16\n");                                                                               \
    extern const char (name)[] ASM_HIDDEN

#define DLSYM_STUB(name, hook)                                                                     \
    ASM_FUNCTION(name,                                                                             \
        ASM_LANDING                                                                                \
        "add x9, x0, 1\n"                                                                          \
        "cmp x9, 1\n"                                                                              \
        "b.ls 1f\n"                                                                                \
        "b " #hook "\n"                                                                            \
        "1: b dlsym\n");                                                                           \
    extern const char (name)[] ASM_HIDDEN
// clang-format on

static inline bool processor_is_import(uint64_t type) {
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
}

/* The counter's rate goes from 25 MHz to over 1 GHz with the machine. It is doubled until that is
 * between 2^31 and 2^32 Hz. Without the barrier, the counter may be read early. */
static inline uint64_t processor_cycles(void) {
    uint64_t ticks, hertz;
    __asm__ volatile("isb\n mrs %0, cntvct_el0\n mrs %1, cntfrq_el0" : "=r"(ticks), "=r"(hertz));
    return ticks << __builtin_clz((uint32_t)hertz | 1);
}

static inline bool processor_take_overflow(void) {
    enum { DIVIDED_BY_ZERO = 1 << 1, OVERFLOWED = 1 << 2, FLAGS = DIVIDED_BY_ZERO | OVERFLOWED };
    uint64_t status;
    __asm__ volatile("mrs %0, fpsr" : "=r"(status));
    if (status & FLAGS)
        __asm__ volatile("msr fpsr, %0" : : "r"(status & ~(uint64_t)FLAGS));
    return status & FLAGS;
}

#endif
