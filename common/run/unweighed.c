#include "common/run/unweighed.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/notes.h"
#include "common/rules/op_classes.h"

/* Ops that read less than this, beside the matmuls that were seen, are taken for helpers. */
static const double custom_ops_matter_from = 0.25;

/* Attention's work grows as the square of a sequence's length, and its inputs do not. */
static const double attention_margin = 4;

static bool may_hide_products(const struct op_row *row) {
    return strstr(row->op, "::") && !text_starts_with(row->op, "aten::") &&
           row->op_class == CLASS_OTHER && dtype_is_floating(row->dtype) &&
           !torch_op_is_plainly_no_product(row->op);
}

static bool is_weighed(const struct op_row *row) {
    return op_class_has_flops(row->op_class) && !isnan(row->flops);
}

/* Of the rows that `accepts`, leaving out what is not known. */
static double sum_of(const struct run *run, enum basis basis, bool accepts(const struct op_row *)) {
    double sum = 0;
    FOR_EACH(row, run->ops)
        if (accepts(row))
            sum += fmax(op_row_amount(row, basis), 0);
    return sum;
}

/* The products whose FLOPs are known. */
struct weighed {
    double flops, bytes, calls;
};

/* As much for each byte as the others, and more if its matrices are larger than theirs. */
static double assumed_flops(const struct op_row *row, struct weighed known) {
    double calls = (double)row->calls, size = row->bytes / calls / (known.bytes / known.calls);
    double by_bytes = row->bytes * known.flops / known.bytes * sqrt(fmax(size, 1));
    return isfinite(by_bytes) ? by_bytes
                              : calls * (known.flops > 0 ? known.flops / known.calls : 1);
}

struct guess guess_coverage(const struct run *run, struct measure_by by) {
    struct guess guess = {.share = NAN, .least = NAN};
    if (by.basis < 0 ? run->coverage.basis == BASIS_GPU_TIME : by.basis != BASIS_FLOPS)
        return guess;
    const struct weighed known = {sum_of(run, BASIS_FLOPS, is_weighed),
                                  sum_of(run, BASIS_BYTES, is_weighed),
                                  sum_of(run, BASIS_CALLS, is_weighed)};
    bool customs_matter =
        run_has_blind_spot(run, BLIND_CUSTOM_OP) &&
        sum_of(run, BASIS_BYTES, may_hide_products) >= custom_ops_matter_from * known.bytes;
    struct coverage likely = {0}, worst = {0};
    double heaviest = 0, heaviest_uncovered = 0;
    FOR_EACH(row, run->ops) {
        if (is_weighed(row)) {
            likely.work[BASIS_FLOPS][row->dtype] += row->flops;
            worst.work[BASIS_FLOPS][row->dtype] += row->flops;
        } else if (op_row_is_unweighed(row) || (customs_matter && may_hide_products(row))) {
            double flops = assumed_flops(row, known);
            bool is_covered = measure_covers(by, row->dtype);
            likely.work[BASIS_FLOPS][row->dtype] += flops;
            guess.op = flops > heaviest ? row->op : guess.op;
            heaviest = fmax(heaviest, flops);
            if (is_covered && known.flops > 0)
                continue;
            flops *= !is_covered && row->op_class == CLASS_ATTENTION ? attention_margin : 1;
            worst.work[BASIS_FLOPS][row->dtype] += flops;
            guess.uncovered_op =
                !is_covered && flops > heaviest_uncovered ? row->op : guess.uncovered_op;
            heaviest_uncovered = is_covered ? heaviest_uncovered : fmax(heaviest_uncovered, flops);
        }
    }
    by.basis = BASIS_FLOPS;
    guess.share = coverage_share(&likely, by);
    guess.least = coverage_share(&worst, by);
    return guess;
}
