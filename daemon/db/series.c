#include "daemon/db/series.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/format/wire.h"

#define PLACES "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"

struct series series_of_row(const struct row_key *key) {
    return (struct series){
        .kind = row_kind_names[key->kind],
        .op = key->name,
        .context = key->context,
        .op_class = op_class_names[key->op_class],
        .dtype = dtype_names[key->dtype],
        .to_dtype = key->kind == ROW_CAST ? dtype_names[key->to_dtype] : NULL,
        .phase = phase_names[key->phase],
        .device = key->device,
    };
}

static int64_t run_with(struct db *db, const char *sql, const struct series *series) {
    return db_run(db, sql, "ttttttttttt", or_else(series->op, ""), series->kind, series->dtype,
                  or_else(series->phase, ""), or_else(series->device, ""),
                  or_else(series->context, ""), or_else(series->to_dtype, ""),
                  or_else(series->op_class, ""), or_else(series->kernel, ""),
                  or_else(series->family, ""), or_else(series->tensor_core, ""));
}

int64_t series_find(struct db *db, const struct series *series) {
    return run_with(db, "SELECT key FROM series WHERE (" SERIES_COLUMNS ") = (" PLACES ")", series);
}

int64_t series_key(struct db *db, const struct series *series) {
    int64_t key = series_find(db, series);
    return key >= 0 ? key
                    : run_with(db,
                               "INSERT INTO series (" SERIES_COLUMNS ") VALUES (" PLACES
                               ") RETURNING key",
                               series);
}

#define SITE_PLACES "?, ?, ?, ?, ?, ?, ?, ?"

static int64_t run_with_site(struct db *db, const char *sql, const struct site *site) {
    const struct cause *cause = &site->cause;
    return db_run(db, sql, "tttttiit", site->module, reason_names[cause->reason], cause->op,
                  cause->location.module, cause->location.file, (int64_t)cause->location.line,
                  (int64_t)cause->detail, cause_caller(cause));
}

int64_t site_find(struct db *db, const struct site *site) {
    return run_with_site(db, "SELECT key FROM sites WHERE (" SITE_COLUMNS ") = (" SITE_PLACES ")",
                         site);
}

int64_t site_key(struct db *db, const struct site *site) {
    int64_t key = site_find(db, site);
    return key >= 0 ? key
                    : run_with_site(db,
                                    "INSERT INTO sites (" SITE_COLUMNS ") VALUES (" SITE_PLACES
                                    ") RETURNING key",
                                    site);
}

void series_delete_unused(struct db *db) {
    db_run(db,
           "DELETE FROM series WHERE key NOT IN (SELECT series FROM run_counts)"
           " AND key NOT IN (SELECT series FROM sources CROSS JOIN source_counts"
           "  ON source = sources.key WHERE role = 'imported')"
           " AND key NOT IN (SELECT series FROM run_samples)"
           " AND key NOT IN (SELECT series FROM run_module_counts)",
           "");
    db_run(db, "DELETE FROM sites WHERE key NOT IN (SELECT site FROM run_samples)", "");
}

enum {
    SLOT_BITS = 15,
    SLOTS = 1 << SLOT_BITS,
    NAMES_BYTES_MAX = 4 << 20,
    NAME_SIZE = WIRE_KERNEL_NAME_MAX + 4 * ROW_NAME_MAX + 256,
};

struct series_slot {
    int64_t key;
    uint32_t at, size; /* of its name in `names`; a free slot has no size */
};

/* All texts in a row, each with its NUL, and then NULs up to a whole number of words. */
static size_t name_of(const struct series *series, char name[NAME_SIZE]) {
    const char *const texts[] = {series->op,       series->context,    series->device,
                                 series->kind,     series->dtype,      series->phase,
                                 series->op_class, series->to_dtype,   series->kernel,
                                 series->family,   series->tensor_core};
    char *end = name;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i])
            end = stpcpy(end, texts[i]);
        *end++ = '\0';
    }
    memset(end, 0, sizeof(uint64_t));
    return ((size_t)(end - name) / sizeof(uint64_t) + 1) * sizeof(uint64_t);
}

/* The name's slot, or the free one that it would take. */
static struct series_slot *slot_for(const struct series_cache *cache, const char *name,
                                    size_t size) {
    uint64_t hash = 0, word;
    for (size_t at = 0; at < size; at += sizeof word) {
        memcpy(&word, name + at, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    }
    for (size_t place = hash >> (64 - SLOT_BITS);; place = (place + 1) % SLOTS) {
        struct series_slot *slot = &cache->slots[place];
        if (!slot->size ||
            (slot->size == size && !memcmp(cache->names.data + slot->at, name, size)))
            return slot;
    }
}

int64_t series_cache_find(struct series_cache *cache, struct db *db, const struct series *series) {
    if (cache->count == SLOTS / 2 || cache->names.size > NAMES_BYTES_MAX || cache->names.failed)
        series_cache_clear(cache);
    if (!cache->slots)
        cache->slots = calloc(SLOTS, sizeof *cache->slots);
    if (!cache->slots)
        return series_find(db, series);
    char name[NAME_SIZE];
    size_t size = name_of(series, name);
    struct series_slot *slot = slot_for(cache, name, size);
    if (slot->size)
        return slot->key;
    int64_t key = series_find(db, series);
    if (key >= 0) {
        *slot = (struct series_slot){key, (uint32_t)cache->names.size, (uint32_t)size};
        buffer_append(&cache->names, name, size);
        cache->count++;
    }
    return key;
}

void series_cache_clear(struct series_cache *cache) {
    free(cache->slots);
    buffer_free(&cache->names);
    *cache = (struct series_cache){0};
}
