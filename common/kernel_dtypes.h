/* The ways in which kernels' names spell a dtype. Each reader gives DTYPE_UNKNOWN for a name that
 * does not spell one its way. Pure functions: any thread. */
#ifndef COMMON_KERNEL_DTYPES_H
#define COMMON_KERNEL_DTYPES_H

#include "common/vocabulary.h"

typedef enum dtype dtype_reader(const char *name);

/* The first floating type of a C++ symbol. Those that follow are accumulators and outputs. */
dtype_reader dtype_from_first_type;
/* The same, but DTYPE_OTHER if there are only integers. */
dtype_reader dtype_from_any_type;
/* The first type narrower than float, wherever it stands; else the first type; else a tag. */
dtype_reader dtype_from_operand_type;
/* The same for a CUTLASS template that uses Tensor Cores, where char is int8 and float is tf32. */
dtype_reader dtype_from_tensor_core_operand;

/* The first tag, such as "bf16" or "E4m3". An "f32" yields to a later "tf32". */
dtype_reader dtype_from_tag;
/* The first tag; but in a template's "hmma_fp32_traits" that is the accumulator of fp16. */
dtype_reader dtype_from_xmma;
/* The narrowest tag, for names that list the output first. */
dtype_reader dtype_from_narrowest_tag;
/* Names in the style of BLAS: "sgemm", "s16816gemm_bf16", "h884cudnn", "s1688fprop". */
dtype_reader dtype_from_routine;
/* The letters after "nvjet_". */
dtype_reader dtype_from_nvjet_code;

#endif
