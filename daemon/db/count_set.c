#include "daemon/db/count_set.h"

#include <string.h>

_Static_assert(sizeof(struct count_entry) == 40, "the database holds these as they are");

/* The place of the first entry that is not below `series`. */
static size_t place_of(const struct count_set *set, int64_t series) {
    const struct count_entry *entries = count_set_entries(set);
    size_t low = 0, left = count_set_size(set);
    /* In this form it compiles to no branch, which would be mispredicted half of the time. */
    for (; left > 1; left -= left / 2)
        low += entries[low + left / 2].series < series ? left / 2 : 0;
    return low + (left && entries[low].series < series);
}

struct count_entry *count_set_find(const struct count_set *set, int64_t series) {
    struct count_entry *entries = count_set_entries(set);
    size_t place = place_of(set, series);
    return place < count_set_size(set) && entries[place].series == series ? &entries[place] : NULL;
}

struct count_entry *count_set_place(struct count_set *set, int64_t series) {
    size_t size = count_set_size(set), place = place_of(set, series);
    if (place < size && count_set_entries(set)[place].series == series)
        return count_set_entries(set) + place;
    if (!buffer_extend(&set->entries, sizeof(struct count_entry)))
        return NULL;
    struct count_entry *entry = count_set_entries(set) + place;
    memmove(entry + 1, entry, (size - place) * sizeof *entry);
    *entry = (struct count_entry){.series = series};
    return entry;
}

void count_set_free(struct count_set *set) {
    buffer_free(&set->entries);
}

bool counts_add(struct counts *sum, struct counts part) {
    sum->flops += part.flops;
    sum->bytes += part.bytes;
    return !__builtin_add_overflow(sum->calls, part.calls, &sum->calls) &&
           !__builtin_add_overflow(sum->time_ns, part.time_ns, &sum->time_ns);
}
