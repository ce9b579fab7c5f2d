/* A bounded table of what is known about objects of the job, by address or number.
 *
 * It holds no reference, so an address may since have gone to another object. The table therefore
 * empties itself at each sampling_epoch, and when it is crowded it forgets. One thread at a time.
 */
#ifndef SHIM_SITES_ADDRESS_TABLE_H
#define SHIM_SITES_ADDRESS_TABLE_H

#include "common/base.h"

/* Set the first two, and leave the rest 0. */
struct address_table {
    size_t value_size; /* a multiple of 8 */
    size_t capacity;
    char *entries;
    unsigned epoch;
};

/* Keys are not 0. NULL if there is none. */
void *address_table_find(struct address_table *table, uint64_t key);

/* The key's value, which starts as zeros. NULL if there is no memory. */
void *address_table_add(struct address_table *table, uint64_t key);

void address_table_clear(struct address_table *table);

#endif
