#include "client/paddle/mixed_dtypes.h"

#include <stdlib.h>

#include "client/display.h"
#include "client/paddle/op_dtype.h"

struct mixture {
    const struct op *first;
    struct op_dtype found; /* in the first */
    size_t count;
};

static void warn(const struct mixture *mixture) {
    const struct op_dtype *found = &mixture->found;
    struct error others = {""};
    if (mixture->count > 1)
        error_set(&others, "; %zu ops of that name mix dtypes", mixture->count);
    say("warning: %s in block %zu has different %s dtypes (%s and %s)%s",
        mixture->first->type->native, mixture->first->block->index,
        found->stray_input ? "input" : "input and output", dtype_names[found->dtype],
        dtype_names[found->stray_input ? found->stray_input : found->stray_output], others.text);
}

void mixed_dtypes_warn(const struct program *program) {
    struct mixture *mixtures = calloc(program->type_count + 1, sizeof *mixtures);
    if (!mixtures)
        return;
    for (size_t i = 0; i < program_op_count(program); i++) {
        const struct op *op = program_op(program, i);
        struct op_dtype found = op_dtype(program, op);
        struct mixture *mixture = &mixtures[op->type->index];
        if ((found.stray_input || found.stray_output) && !mixture->count++)
            *mixture = (struct mixture){op, found, 1};
    }
    for (size_t i = 0; i < program->type_count; i++)
        if (mixtures[i].count)
            warn(&mixtures[i]);
    free(mixtures);
}
