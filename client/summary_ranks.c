#include "client/summary_ranks.h"

#include <string.h>

#include "client/shares.h"
#include "common/document/json.h"
#include "common/document/label.h"
#include "common/document/read.h"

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

static void write_missing(struct buffer *out, const cJSON *document) {
    const cJSON *run = member(document, "run"), *missing = member(document, "missing_ranks"), *rank;
    if (!cJSON_GetArrayItem(missing, 0))
        return;
    /* A very long list is cut short. */
    double total =
        fmax(cJSON_GetArraySize(missing), number_of(run, "world_size") - number_of(run, "ranks"));
    buffer_printf(out, "missing rank%s%s: ", total > 1 ? "s" : "",
                  text_is(run, "status", "running") ? " so far" : "");
    struct ranges ranges = {.out = out};
    cJSON_ArrayForEach(rank, missing)
        add_rank(&ranges, rank->valueint);
    end_ranges(&ranges, total);
}

static int main_dtype(const cJSON *rank) {
    const cJSON *shares = member(rank, "shares");
    int most = 0;
    for (int dtype = 1; dtype < DTYPE_COUNT; dtype++)
        if (number_of(shares, dtype_names[dtype]) > fmax(number_of(shares, dtype_names[most]), 0))
            most = dtype;
    return most;
}

/* The ranks from `first` on that have its main dtype. Returns their number. */
static size_t write_group(struct buffer *out, const cJSON *first) {
    struct buffer numbers = {0};
    struct ranges ranges = {.out = &numbers};
    const char *host = text_of(first, "host");
    bool are_alike = true;
    for (const cJSON *rank = first; rank; rank = rank->next) {
        if (main_dtype(rank) != main_dtype(first))
            continue;
        add_rank(&ranges, json_count(rank, "rank"));
        host = host && strcmp(host, text_or(rank, "host", "")) == 0 ? host : NULL;
        are_alike &= cJSON_Compare(member(rank, "shares"), member(first, "shares"), true);
    }
    end_ranges(&ranges, (double)ranges.count);
    buffer_printf(out, "precision differs in rank%s %s%s%s: ", ranges.count > 1 ? "s" : "",
                  buffer_text(&numbers), host ? " on " : "", host ? host : "");
    shares_write(out, first, "shares");
    buffer_printf(out, " of %s %s%s, where a typical rank has ", text_or(first, "phase", "?"),
                  label_basis(text_or(first, "basis", "?")).text, are_alike ? "" : " in the first");
    shares_write(out, first, "typical");
    buffer_free(&numbers);
    return ranges.count;
}

void summary_list_ranks(struct summary_output *output, const cJSON *document) {
    write_missing(&output->line, document);
    summary_end_line(output);

    const cJSON *differing = member(document, "differing_ranks"), *rank;
    bool is_told[DTYPE_COUNT] = {false};
    size_t groups = 0, left = (size_t)cJSON_GetArraySize(differing);
    cJSON_ArrayForEach(rank, differing) {
        if (groups == GROUPS_SHOWN || is_told[main_dtype(rank)])
            continue;
        is_told[main_dtype(rank)] = true;
        groups++;
        left -= write_group(&output->line, rank);
        summary_end_line(output);
    }
    if (left)
        buffer_printf(&output->line, "precision differs in %zu more rank%s", left,
                      left > 1 ? "s" : "");
    summary_end_line(output);
}
