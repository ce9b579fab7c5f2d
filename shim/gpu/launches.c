#include "shim/gpu/launches.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

/* 2 MB: room for the records that are still on their way at 100,000 launches a second. */
enum { BUCKET_BITS = 15, BUCKET_SIZE = 8 };

/* An entry is an id above an op row. 0 is vacant, and CUPTI never gives a launch the id 0. */
typedef _Atomic uint64_t bucket[BUCKET_SIZE];
static bucket *buckets;

int launches_create(void) {
    void *memory = mmap(NULL, sizeof(bucket) << BUCKET_BITS, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -ENOMEM;
    buckets = memory;
    return 0;
}

static _Atomic uint64_t *bucket_of(uint32_t id) {
    return buckets[id * 0x9E3779B1u >> (32 - BUCKET_BITS)];
}

static uint32_t id_of(uint64_t entry) {
    return (uint32_t)(entry >> 32);
}

void launches_add(uint32_t correlation_id, uint32_t op_row) {
    _Atomic uint64_t *entries = bucket_of(correlation_id);
    for (bool added = correlation_id == 0; !added;) {
        size_t place = 0;
        uint64_t victim = 0;
        int64_t greatest_age = -1;
        for (size_t i = 0; i < BUCKET_SIZE; i++) {
            uint64_t entry = atomic_load_explicit(&entries[i], memory_order_relaxed);
            /* Ids wrap. One that is a little ahead of ours belongs to another thread. */
            int32_t behind = (int32_t)(correlation_id - id_of(entry));
            int64_t age = !behind ? INT64_MAX : !entry ? INT64_MAX - 1 : llabs(behind);
            if (age > greatest_age) {
                greatest_age = age;
                victim = entry;
                place = i;
            }
        }
        added = atomic_compare_exchange_strong(&entries[place], &victim,
                                               (uint64_t)correlation_id << 32 | op_row);
    }
}

int launches_take(uint32_t correlation_id, uint32_t *op_row) {
    _Atomic uint64_t *entries = bucket_of(correlation_id);
    for (size_t i = 0; correlation_id && i < BUCKET_SIZE; i++) {
        uint64_t entry = entries[i];
        if (id_of(entry) != correlation_id)
            continue;
        *op_row = (uint32_t)entry;
        atomic_compare_exchange_strong(&entries[i], &entry, 0);
        return 0;
    }
    return -ENOENT;
}
