#include "shim/sites/address_table.h"

#include <string.h>
#include <sys/mman.h>

#include "shim/sites/sampling.h"

enum { PROBES = 16 };

static size_t entry_size(const struct address_table *table) {
    return sizeof(uint64_t) + table->value_size;
}

void address_table_clear(struct address_table *table) {
    if (table->entries)
        munmap(table->entries, table->capacity * entry_size(table));
    table->entries = NULL;
}

static bool is_ready(struct address_table *table) {
    unsigned epoch = sampling_epoch();
    if (table->entries && table->epoch == epoch)
        return true;
    address_table_clear(table);
    void *memory = mmap(NULL, table->capacity * entry_size(table), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    table->entries = memory == MAP_FAILED ? NULL : memory;
    table->epoch = epoch;
    return table->entries != NULL;
}

/* The key's entry, or a vacant one, or else another key's. */
static uint64_t *probe(const struct address_table *table, uint64_t key) {
    uint64_t *entry = NULL;
    size_t home = (size_t)(key * 0x9E3779B97F4A7C15u >> 32);
    for (size_t i = 0; i < PROBES && (!entry || (*entry && *entry != key)); i++)
        entry = (uint64_t *)(table->entries + (home + i) % table->capacity * entry_size(table));
    return entry;
}

void *address_table_find(struct address_table *table, uint64_t key) {
    uint64_t *entry = is_ready(table) ? probe(table, key) : NULL;
    return entry && *entry == key ? entry + 1 : NULL;
}

void *address_table_add(struct address_table *table, uint64_t key) {
    uint64_t *entry = is_ready(table) ? probe(table, key) : NULL;
    if (entry && *entry != key) {
        *entry = key;
        memset(entry + 1, 0, table->value_size);
    }
    return entry ? entry + 1 : NULL;
}
