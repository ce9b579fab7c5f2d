#include "shim/timeline/step_work.h"

#include "shim/attributes.h"

static PER_JOURNAL uint32_t rows_seen, product_count;

static struct product {
    struct row_glance last;
    uint32_t row;
    uint8_t kind, dtype;
} products[JOURNAL_ROWS];

static void add_new_rows(const struct journal *journal) {
    for (; rows_seen < journal->header->row_count; rows_seen++) {
        const struct row_key key = journal_row_key(journal, rows_seen);
        const enum work_kind kind = key.phase == PHASE_BACKWARD ? WORK_BACKWARD
                                    : row_context_has_gradients(key.context)
                                        ? WORK_WITH_GRADIENTS
                                        : WORK_WITHOUT_GRADIENTS;
        if (key.kind == ROW_OP && op_class_has_flops(key.op_class))
            products[product_count++] = (struct product){{0}, rows_seen, kind, key.dtype};
    }
}

bool step_work_take(const struct journal *journal, struct step_work *work) {
    bool is_any = false;
    *work = (struct step_work){0};
    add_new_rows(journal);
    for (struct product *each = products; each < products + product_count; each++) {
        const struct sampled gain = journal_row_gain(&journal->rows[each->row], &each->last);
        work->calls[each->kind][each->dtype] += (double)gain.calls;
        work->flops[each->kind][each->dtype] += gain.flops;
        is_any |= gain.calls > 0;
    }
    return is_any;
}
