/* Counts by series, in memory. Start from {0} and end with count_set_free. As with a buffer,
 * running out of memory sets `entries.failed`. One thread at a time. */
#ifndef DAEMON_DB_COUNT_SET_H
#define DAEMON_DB_COUNT_SET_H

#include "common/base/buffer.h"

struct counts {
    int64_t calls;
    double flops, bytes; /* NaN if not known; 0 for a kernel, so that it adds nothing to totals */
    int64_t time_ns;     /* of a kernel, or of an op; 0 if it is not known */
};

/* Also the format of packed_counts in schema.sql. */
struct count_entry {
    int64_t series;
    struct counts counts;
};

struct count_set {
    struct buffer entries; /* by rising series */
};

static inline size_t count_set_size(const struct count_set *set) {
    return set->entries.size / sizeof(struct count_entry);
}

static inline struct count_entry *count_set_entries(const struct count_set *set) {
    return (struct count_entry *)(void *)set->entries.data;
}

/* NULL if it is not there. */
struct count_entry *count_set_find(const struct count_set *set, int64_t series);

/* Adds it with zeros if it is not there, which moves the others. NULL without memory. */
struct count_entry *count_set_place(struct count_set *set, int64_t series);

void count_set_free(struct count_set *set);

/* False if a sum would pass 64 bits. One unknown part makes a total unknown. */
bool counts_add(struct counts *sum, struct counts part);

#endif
