#include "common/model/vocabulary.h"

#include <errno.h>
#include <string.h>

const char *const dtype_names[DTYPE_COUNT] = {"other", "fp64", "fp32", "bf16", "fp16",   "fp8",
                                              "fp4",   "int",  "tf32", "int8", "unknown"};
const uint8_t dtype_bits[DTYPE_COUNT] = {[DTYPE_FP64] = 64, [DTYPE_FP32] = 32, [DTYPE_TF32] = 19,
                                         [DTYPE_BF16] = 16, [DTYPE_FP16] = 16, [DTYPE_FP8] = 8,
                                         [DTYPE_INT8] = 8,  [DTYPE_FP4] = 4};
const char *const op_class_names[CLASS_COUNT] = {"other",  "matmul", "conv",        "attention",
                                                 "norm",   "reduce", "elementwise", "cast",
                                                 "memory", "view",   "comm"};
const char *const phase_names[PHASE_COUNT] = {"forward", "backward", "optimizer"};
const char *const tensor_core_names[TENSOR_CORE_COUNT] = {"unknown", "no", "yes"};
const char *const row_kind_names[ROW_KIND_COUNT] = {"op", "cast", "native", "graph"};
#define REASON_NAME(id, name) name,
const char *const reason_names[REASON_COUNT] = {EACH_REASON(REASON_NAME)};
const char *const memory_holder_names[MEMORY_HOLDER_COUNT] = {"weights", "gradients", "optimizer"};
const char *const source_role_names[ROLE_COUNT] = {"process", "launch"};
const char *const source_state_names[STATE_COUNT] = {"running", "exited", "vanished"};

int vocabulary_find(const char *const *names, size_t count, const char *name) {
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(names[i], name) == 0)
            return (int)i;
    return -ENOENT;
}
