#include "common/run/rank_text.h"

#include <string.h>

#include "common/run/number_text.h"

enum { RANGES_SHOWN = 12, GROUPS_SHOWN = 3 };

/* Writes rising numbers as "2, 5-7". Start from {out}. */
struct ranges {
    struct buffer *out;
    int64_t first, last;
    size_t count, shown; /* of the numbers that were added, and of those in ranges written */
    size_t written;      /* ranges */
};

static void end_range(struct ranges *ranges) {
    if (!ranges->count || ranges->written == RANGES_SHOWN)
        return;
    buffer_printf(ranges->out, "%s%lld", ranges->written++ ? ", " : "", (long long)ranges->first);
    if (ranges->last > ranges->first)
        buffer_printf(ranges->out, "-%lld", (long long)ranges->last);
    ranges->shown = ranges->count;
}

static void add_rank(struct ranges *ranges, int64_t rank) {
    if (!ranges->count || rank - 1 != ranges->last) {
        end_range(ranges);
        ranges->first = rank;
    }
    ranges->last = rank;
    ranges->count++;
}

static void end_ranges(struct ranges *ranges, double total) {
    end_range(ranges);
    if (total > (double)ranges->shown)
        buffer_printf(ranges->out, " and %.0f more", total - (double)ranges->shown);
}

static void write_missing(struct buffer *out, const struct run *run) {
    if (!run->missing_ranks.count)
        return;
    /* A very long list is cut short. */
    double total = fmax((double)run->missing_ranks.count,
                        count_or_nan(run->facts.world_size) - count_or_nan(run->facts.ranks));
    buffer_printf(out, "missing rank%s%s: ", total > 1 ? "s" : "",
                  run->facts.status == RUN_RUNNING ? " so far" : "");
    struct ranges ranges = {.out = out};
    FOR_EACH(rank, run->missing_ranks)
        add_rank(&ranges, *rank);
    end_ranges(&ranges, total);
    buffer_append(out, "", 1);
}

static int main_dtype(const struct differing_rank *rank) {
    int most = 0;
    for (int dtype = 1; dtype < DTYPE_COUNT; dtype++)
        if (rank->shares[dtype] > rank->shares[most])
            most = dtype;
    return most;
}

/* The ranks that have the main dtype of `first`. Returns their number. */
static size_t write_group(struct buffer *out, const struct run *run,
                          const struct differing_rank *first) {
    SCOPED(buffer) numbers = {0};
    struct ranges ranges = {.out = &numbers};
    const char *host = first->host;
    bool are_alike = true;
    FOR_EACH(rank, run->differing_ranks) {
        if (main_dtype(rank) != main_dtype(first))
            continue;
        add_rank(&ranges, rank->rank);
        host = host && strcmp(host, or_else(rank->host, "")) == 0 ? host : NULL;
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            are_alike &= without_rounding_error(rank->shares[dtype] - first->shares[dtype]) == 0;
    }
    end_ranges(&ranges, (double)ranges.count);
    buffer_printf(out, "precision differs in rank%s %s%s%s: ", ranges.count > 1 ? "s" : "",
                  buffer_text(&numbers), host ? " on " : "", or_else(host, ""));
    label_write_shares(out, first->shares, label_percent);
    buffer_printf(out, " of %s %s%s, where a typical rank has ", phase_names[first->phase],
                  label_basis(first->basis), are_alike ? "" : " in the first");
    label_write_shares(out, first->typical, label_percent);
    buffer_append(out, "", 1);
    return ranges.count;
}

void rank_write_remarks(struct buffer *out, const struct run *run) {
    write_missing(out, run);
    bool is_told[DTYPE_COUNT] = {false};
    size_t groups = 0, left = run->differing_ranks.count;
    FOR_EACH(rank, run->differing_ranks) {
        if (groups == GROUPS_SHOWN || is_told[main_dtype(rank)])
            continue;
        is_told[main_dtype(rank)] = true;
        groups++;
        left -= write_group(out, run, rank);
    }
    if (left) {
        buffer_printf(out, "precision differs in %zu more rank%s", left, left > 1 ? "s" : "");
        buffer_append(out, "", 1);
    }
}
