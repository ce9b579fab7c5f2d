#include "common/model/measure_by.h"

#include <errno.h>

#include "common/base/user_spelling.h"

const char *const basis_names[FINDING_BASIS_COUNT] = {"flops", "bytes",   "calls",     "gpu_time",
                                                      "time",  "updates", "gradients", "steps"};

int measure_by_parse(struct measure_by *by, const char *basis, const char *dtype,
                     struct error *error) {
    by->basis = typed_find(basis_names, BASIS_COUNT, basis);
    by->dtype = typed_find(dtype_names, DTYPE_COUNT, dtype);
    if (basis && by->basis < 0)
        return fail(error, EINVAL, "unknown basis '%s': use " BASIS_CHOICES, basis);
    if (dtype && by->dtype < 0)
        return fail(error, EINVAL,
                    "unknown dtype '%s': use fp64, fp32, bf16, fp16, fp8, fp4, int or other, "
                    "or for GPU time also tf32, int8 or unknown",
                    dtype);
    return 0;
}
