/* The stubs that exist once. */
#include "shim/processor/processor.h"

#ifdef SHIM_PROCESSOR_AARCH64_H
/* It undoes what a hook's stub does, and jumps to the place's function. */
// clang-format off
ASM_FUNCTION(aarch64_call_for_object,
    ".globl aarch64_call_for_object\n"
    ".hidden aarch64_call_for_object\n"
    ASM_LANDING
    "fmov x8, d0\n"
    "fmov x16, d1\n"
    "fmov d0, d2\n"
    "fmov d1, d3\n"
    "fmov d2, d4\n"
    "fmov d3, d5\n"
    "br x16\n");
// clang-format on
#endif
