#include "client/files/export_sums.h"

#include <errno.h>

#include "client/base/intern.h"
#include "client/files/export_damage.h"
#include "common/base/buffer.h"
#include "common/base/text.h"

static const char *const amount_keys[] = {"calls", "flops", "bytes"};

enum side { WHOLE, RANKS, SIDE_COUNT };

struct sum {
    bool is_in[SIDE_COUNT];
    double amounts[SIDE_COUNT][COUNT_OF(amount_keys)]; /* NaN once a part is not known */
};

struct sums {
    struct interner names;
    struct buffer name, items; /* a struct sum for each of the names */
    bool failed;
};

static struct sum *sum_at(const struct sums *sums, size_t index) {
    return (struct sum *)(void *)sums->items.data + index;
}

static size_t sum_count(const struct sums *sums) {
    return sums->items.size / sizeof(struct sum);
}

static void add_to_sums(struct sums *sums, op_list rows, enum side side) {
    FOR_EACH(row, rows) {
        const double amounts[COUNT_OF(amount_keys)] = {(double)row->calls, row->flops, row->bytes};
        uint32_t index = 0;
        buffer_clear(&sums->name);
        buffer_printf(&sums->name, "%s (%s, %s, %s)", row->op, dtype_names[row->dtype],
                      phase_names[row->phase], row->device);
        sums->failed |= sums->name.failed ||
                        interner_add(&sums->names, sums->name.data, sums->name.size, &index);
        if (!sums->failed && index == sum_count(sums))
            buffer_append(&sums->items, &(struct sum){0}, sizeof(struct sum));
        if ((sums->failed |= sums->items.failed))
            return;
        sum_at(sums, index)->is_in[side] = true;
        for (size_t i = 0; i < COUNT_OF(amount_keys); i++)
            sum_at(sums, index)->amounts[side][i] += amounts[i];
    }
}

/* Sums of whole numbers below 2^53 are exact, and others depend on their order. */
static bool differ(double total, double sum) {
    bool is_exact = total < 0x1p53 && total == floor(total) && sum == floor(sum);
    return fabs(total - sum) > (is_exact ? 0 : 1e-9 * total);
}

static int check_amounts(const struct sums *sums, struct error *error) {
    size_t compared = 0, differing = 0;
    for (uint32_t index = 0; index < sum_count(sums); index++) {
        const struct sum *sum = sum_at(sums, index);
        for (size_t i = 0; sum->is_in[WHOLE] && sum->is_in[RANKS] && i < COUNT_OF(amount_keys);
             i++) {
            double total = sum->amounts[WHOLE][i], of_ranks = sum->amounts[RANKS][i];
            compared += !isnan(total + of_ranks);
            if (differ(total, of_ranks) && !differing++)
                error_set(error,
                          DAMAGE_FAULT "%s has %.17g %s in ops, but %.17g in by_rank" DAMAGE_ADVICE
                                       "make them agree or delete \"by_rank\"",
                          (const char *)interner_get(&sums->names, index), total, amount_keys[i],
                          of_ranks);
        }
    }
    return differing && differing <= COUNT_OF(amount_keys) && 2 * differing < compared ? -EINVAL
                                                                                       : 0;
}

/* The name of the only row that one side has and the other lacks, or NULL. */
static const char *lone_name(const struct sums *sums, enum side side) {
    const char *name = NULL;
    size_t count = 0;
    for (uint32_t index = 0; index < sum_count(sums); index++) {
        if (!sum_at(sums, index)->is_in[side == WHOLE ? RANKS : WHOLE]) {
            name = interner_get(&sums->names, index);
            count++;
        }
    }
    return count == 1 ? name : NULL;
}

static int check_ranks(const struct run *run, struct error *error) {
    struct sums sums = {0};
    add_to_sums(&sums, run->ops, WHOLE);
    FOR_EACH(rank, run->ranks)
        add_to_sums(&sums, rank->ops, RANKS);
    int result = sums.failed ? fail(error, ENOMEM, "out of memory") : check_amounts(&sums, error);
    const char *in_whole = lone_name(&sums, WHOLE), *in_ranks = lone_name(&sums, RANKS);
    if (!result && in_whole && in_ranks && text_differs_by_a_bit(in_whole, in_ranks))
        result =
            fail(error, EINVAL,
                 DAMAGE_FAULT "ops has %s where by_rank has %s" DAMAGE_ADVICE "make them agree",
                 in_whole, in_ranks);
    interner_free(&sums.names);
    buffer_free(&sums.name);
    buffer_free(&sums.items);
    return result;
}

static int check_gpu(const struct run_gpu *gpu, struct error *error) {
    double kernels = 0, time_ns = 0, attributed = 0;
    FOR_EACH(row, gpu->rows) {
        kernels += (double)row->kernels;
        time_ns += (double)row->time_ns;
        attributed += row->op ? (double)row->kernels : 0;
    }
    bool kernels_differ = differ(count_or_nan(gpu->kernels), kernels) ||
                          differ(count_or_nan(gpu->attributed), attributed);
    bool time_differs = differ(count_or_nan(gpu->time_ns), time_ns);
    if (kernels_differ == time_differs || gpu->attributed < 0)
        return 0;
    return fail(error, EINVAL,
                DAMAGE_FAULT "the %s in gpu.rows do not add up to the totals in gpu" DAMAGE_ADVICE
                             "make them agree",
                time_differs ? "times" : "kernels");
}

int run_sums_check(const struct run *run, struct error *error) {
    int result = check_ranks(run, error);
    return result ? result : check_gpu(&run->gpu, error);
}
