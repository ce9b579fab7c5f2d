#include "client/base/intern.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct interned {
    const void *bytes;
    size_t size;
    uint32_t number;
    max_align_t copy[];
};

static int compare_entries(const void *left, const void *right) {
    const struct interned *a = left, *b = right;
    if (a->size != b->size)
        return ORDER_OF(a->size, b->size);
    return memcmp(a->bytes, b->bytes, a->size);
}

int interner_add(struct interner *interner, const void *bytes, size_t size, uint32_t *number) {
    size_t count = interner->entries.size / sizeof(struct interned *);
    const struct interned wanted = {bytes, size, (uint32_t)count};
    struct interned **found = tfind(&wanted, &interner->tree, compare_entries);
    *number = found ? (*found)->number : wanted.number;
    if (found)
        return 0;
    struct interned *entry = calloc(1, sizeof *entry + size + 1);
    if (!entry)
        return -ENOMEM;
    *entry = wanted;
    entry->bytes = memcpy(entry->copy, bytes, size);
    if (!tsearch(entry, &interner->tree, compare_entries)) {
        free(entry);
        return -ENOMEM;
    }
    buffer_append(&interner->entries, &entry, sizeof(struct interned *));
    return interner->entries.failed ? -ENOMEM : 0;
}

const void *interner_get(const struct interner *interner, uint32_t number) {
    return ((struct interned *const *)interner->entries.data)[number]->copy;
}

void interner_free(struct interner *interner) {
    tdestroy(interner->tree, free);
    buffer_free(&interner->entries);
    *interner = (struct interner){0};
}
