#include "shim/paddle/call_sites.h"

#include <stdatomic.h>

#include "shim/hash_slots.h"
#include "shim/spread.h"

enum {
    TABLE_BITS = 12,
    NEAR_BITS = 7,
    SITES_MAX = (1 << TABLE_BITS) / 4 * 3, /* Paddle 3.3 has about 1,500 */
};

static struct entry {
    const void *_Atomic site;
    struct paddle_op *_Atomic op;
} table[1 << TABLE_BITS];

static atomic_uint site_count;

static inline struct entry *entry_for(const void *site, size_t probe) {
    return &table[probe_slot((uintptr_t)site * SPREAD, probe, NEAR_BITS, TABLE_BITS)];
}

struct paddle_op *call_site_op(const void *site) {
    for (size_t probe = 0;; probe++) {
        struct entry *entry = entry_for(site, probe);
        const void *held = atomic_load_explicit(&entry->site, memory_order_relaxed);
        if (USUALLY(held == site))
            return atomic_load_explicit(&entry->op, memory_order_acquire);
        if (!held)
            return NULL;
    }
}

void call_site_learn(const void *site, struct paddle_op *op) {
    if (site_count >= SITES_MAX || site_count++ >= SITES_MAX)
        return;
    for (size_t probe = 0;; probe++) {
        struct entry *entry = entry_for(site, probe);
        const void *held = NULL;
        if (atomic_compare_exchange_strong(&entry->site, &held, site) || held == site) {
            entry->op = op;
            return;
        }
    }
}
