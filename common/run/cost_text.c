#include "common/run/cost_text.h"

#include "common/run/number_text.h"

/* Casts would eat a smaller gain. */
static const double PAYING_SPEED_UP = 1.1;

void cost_write_finding(struct buffer *out, const struct finding *finding) {
    const size_t start = out->size;
#define ADD(format, ...) buffer_printf(out, "%s" format, out->size > start ? ", " : "", __VA_ARGS__)
    if (finding->kind != FINDING_SPEED)
        return;
    if (!isnan(finding->time_share))
        ADD("%s of op time", label_percent(finding->time_share).text);
    if (finding->memory_bytes > 0)
        ADD("%s of extra memory at once", label_bytes(finding->memory_bytes).text);
    if (finding->first_step > 1)
        ADD("first in step %lld", (long long)finding->first_step);
#undef ADD
}

/* In FLOPs a nanosecond; NaN if there are no such ops. */
static double pace_of_products(const struct run *run, bool (*has_dtype)(enum dtype)) {
    double flops = 0, time_ns = 0;
    FOR_EACH(row, run->ops) {
        if (!op_class_has_flops(row->op_class) || !has_dtype(row->dtype) ||
            !(row->time_ns > 0 && row->flops > 0))
            continue;
        flops += row->flops;
        time_ns += row->time_ns;
    }
    return flops / time_ns;
}

void cost_write_doubt(struct buffer *out, const struct run *run) {
    bool blames_wide_products = false;
    FOR_EACH(finding, run->findings)
        blames_wide_products |=
            finding->kind == FINDING_SPEED && finding->flops > 0 && finding->dtype == DTYPE_FP32;
    const double ratio =
        pace_of_products(run, dtype_is_low_precision) / pace_of_products(run, dtype_is_wide);
    if (blames_wide_products && ratio < PAYING_SPEED_UP)
        buffer_printf(out,
                      "low precision did %s times as many FLOPs a second as fp32 in this run, so "
                      "on this hardware a remedy may gain no time",
                      label_decimal(ratio, 2).text);
}

void cost_write_memory(struct buffer *out, const struct run *run) {
    static const char *const titles[MEMORY_HOLDER_COUNT] = {"weights", "gradients",
                                                            "optimizer state"};
    int holder = -1;
    FOR_EACH(row, run->memory) {
        if (row->holder != holder)
            buffer_printf(out, "%s%s", holder < 0 ? "" : "; ", titles[row->holder]);
        buffer_printf(out, "%s %s %s", row->holder == holder ? "," : "", dtype_names[row->dtype],
                      label_bytes(row->bytes).text);
        holder = row->holder;
    }
}
