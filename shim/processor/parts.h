/* What the processors' headers have in common. Others include processor.h, which describes it. */
#ifndef SHIM_PROCESSOR_PARTS_H
#define SHIM_PROCESSOR_PARTS_H

#include "common/base/base.h"

/* Only some processors hand the object's address back, so this is never followed. */
typedef struct unusable *object_return;

enum { CALL_DOUBLES = 4, CALL_STACK_WORDS = 6 };
#define CALL_STUB_SIZE 16

struct call_room {
    unsigned registers, doubles, stack_words; /* that are taken */
};

#define ASM_NUMBER(number) ASM_TEXT(number)
#define ASM_TEXT(text) #text
#define ASM_HIDDEN __attribute__((visibility("hidden")))

/* It has no frame, and lies among the hot functions. */
// clang-format off
#define ASM_FUNCTION(name, instructions)                                                           \
    __asm__(".pushsection .text.stubs, \"ax\", %progbits\n"                                        \
            ".balign " ASM_NUMBER(CALL_STUB_SIZE) "\n"                                             \
            ".type " #name ", %function\n"                                                         \
            #name ":\n"                                                                            \
            ".cfi_startproc\n"                                                                     \
            instructions                                                                           \
            ".cfi_endproc\n"                                                                       \
            ".size " #name ", . - " #name "\n"                                                     \
            ".popsection\n")

/* Repeats instructions in which `stub_index` counts from 0. */
#define ASM_EACH_STUB(count, instructions)                                                         \
    ".set stub_index, 0\n"                                                                         \
    ".rept " ASM_NUMBER(count) "\n"                                                                \
    instructions                                                                                   \
    ".balign " ASM_NUMBER(CALL_STUB_SIZE) "\n"                                                     \
    ".set stub_index, stub_index + 1\n"                                                            \
    ".endr\n"
// clang-format on

#define ASM_EXPORT(name, symbol)                                                                   \
    __asm__(".globl " symbol "\n.type " symbol ", %function\n.set " symbol ", " #name)

/* The routine's address is written as four bytes, relative to their own place. */
#define ASM_PERSONALITY(routine) __asm__(".cfi_personality 0x1b, " #routine)

#endif
