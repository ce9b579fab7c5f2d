#include "client/report/shares.h"

#include "common/run/number_text.h"
#include "common/run/op_share.h"

void shares_write_bases(struct buffer *out, const struct coverage_shares *coverage,
                        unsigned left_out) {
    for (int basis = 0; basis < BASIS_COUNT; basis++) {
        if (left_out >> basis & 1 || !coverage_has_basis(coverage, basis))
            continue;
        buffer_printf(out, "%sby %s: ", out->size ? "; " : "", label_basis(basis));
        label_write_shares(out, coverage->of[basis], label_percent);
    }
}

void shares_add_reasons(struct table *table, op_list reasons, const struct op_row *op) {
    double shares[REASON_COUNT];
    op_reason_shares(reasons, op, shares);
    struct buffer text = {0};
    for (int reason = 0; reason < REASON_COUNT; reason++) {
        if (shares[reason] > 0)
            buffer_printf(&text, "%s%s", text.size ? ", " : "", reason_names[reason]);
        if (shares[reason] > 0 && shares[reason] < 1)
            buffer_printf(&text, " %s", table_share_labeler(table->format)(shares[reason]).text);
    }
    table_add_buffer(table, &text);
}
