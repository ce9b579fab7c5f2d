#include "daemon/dtype_changes.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/document/read.h"

enum { CHANGES_MAX = 10 };

/* A set of dtypes has one bit for each. */
struct sighting {
    unsigned dtypes;
    const char *run_id;
};

struct op_history {
    const char *name; /* points to `text` */
    unsigned dtypes;  /* these two: in the run in hand */
    double flops;
    /* A saved program lacks the ops of backward passes and the casts of autocast, so static runs
     * are compared only with each other. */
    struct sighting last_static, last_executed;
    char text[];
};

struct series_entry {
    int64_t key;
    struct op_history *op; /* NULL for a series that is not followed */
    unsigned dtype_bit;
};

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct op_history *)left)->name,
                  ((const struct op_history *)right)->name);
}

static int compare_keys(const void *left, const void *right) {
    const struct series_entry *a = left, *b = right;
    return ORDER_OF(a->key, b->key);
}

/* The tree takes `node`, which may be NULL. */
static void *plant(struct dtype_changes *changes, void *node, void **tree,
                   comparison_fn_t compare) {
    if (node && tsearch(node, tree, compare))
        return node;
    free(node);
    changes->failed = true;
    return NULL;
}

static struct op_history *find_op(struct dtype_changes *changes, const char *name) {
    struct op_history **found =
        tfind(&(struct op_history){.name = name}, &changes->ops, compare_names);
    if (found)
        return *found;
    size_t size = strlen(name) + 1;
    struct op_history *op = malloc(sizeof *op + size);
    if (op) {
        *op = (struct op_history){0};
        op->name = memcpy(op->text, name, size);
    }
    return plant(changes, op, &changes->ops, compare_names);
}

static void describe_series(struct dtype_changes *changes, struct series_entry *entry) {
    sqlite3_stmt *row =
        db_query(changes->db,
                 "SELECT op, class, dtype FROM series WHERE key = ?1 AND kind = 'op'"
                 " AND (?2 IS NULL OR phase = ?2) AND (?3 IS NULL OR device = ?3)",
                 "itt", entry->key, changes->only.phase, changes->only.device);
    if (!db_next(changes->db, row))
        return;
    int op_class = vocabulary_find(op_class_names, CLASS_COUNT, db_text(row, 1));
    int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, db_text(row, 2));
    if (op_class < 0 || dtype < 0 ||
        (!changes->op && !basis_includes(BASIS_CALLS, op_class, dtype)))
        return;
    entry->op = find_op(changes, db_text(row, 0));
    entry->dtype_bit = 1u << dtype;
}

static const struct series_entry *find_series(struct dtype_changes *changes, int64_t key) {
    const struct series_entry wanted = {.key = key};
    struct series_entry **found = tfind(&wanted, &changes->series, compare_keys);
    if (found)
        return *found;
    struct series_entry *entry = malloc(sizeof *entry);
    if (entry) {
        *entry = wanted;
        describe_series(changes, entry);
    }
    return plant(changes, entry, &changes->series, compare_keys);
}

static void read_run(struct dtype_changes *changes, int64_t run) {
    struct db *db = changes->db;
    sqlite3_stmt *row =
        changes->op
            ? db_query(
                  db,
                  "SELECT key, flops FROM series CROSS JOIN run_counts ON run = ? AND series = key"
                  " WHERE op = ? AND kind = 'op'",
                  "it", run, changes->op)
            : db_query(db, "SELECT series, flops FROM run_counts WHERE run = ?", "i", run);
    buffer_clear(&changes->seen);
    while (db_next(db, row)) {
        const struct series_entry *entry = find_series(changes, db_integer(row, 0));
        if (!entry || !entry->op)
            continue;
        if (!entry->op->dtypes)
            buffer_append(&changes->seen, (const void *)&entry->op, sizeof(struct op_history *));
        entry->op->dtypes |= entry->dtype_bit;
        entry->op->flops += fmax(db_real(row, 1), 0);
    }
    changes->failed |= changes->seen.failed;
}

static int compare_importance(const void *left, const void *right) {
    const struct op_history *a = *(struct op_history *const *)left,
                            *b = *(struct op_history *const *)right;
    return a->flops != b->flops ? (a->flops < b->flops) - (a->flops > b->flops)
                                : compare_names(a, b);
}

static void write_dtypes(cJSON *object, const char *key, unsigned dtypes) {
    cJSON *names = cJSON_AddArrayToObject(object, key);
    for (int dtype = 0; names && dtype < DTYPE_COUNT; dtype++)
        if (dtypes & 1u << dtype)
            cJSON_AddItemToArray(names, cJSON_CreateString(dtype_names[dtype]));
}

static void write_change(const struct op_history *op, const struct sighting *last, cJSON *change) {
    json_add_text(change, "op", op->name);
    write_dtypes(change, "from", last->dtypes);
    write_dtypes(change, "to", op->dtypes);
    json_add_text(change, "previous", last->run_id);
}

void dtype_changes_write(struct dtype_changes *changes, int64_t run, cJSON *point) {
    const cJSON *facts = member(point, "run");
    bool is_static = text_is(facts, "kind", "static");
    bool is_finished = text_is(facts, "status", "finished");
    read_run(changes, run);
    struct op_history **ops = (struct op_history **)changes->seen.data;
    size_t count = changes->seen.size / sizeof(struct op_history *);
    if (count)
        qsort((void *)ops, count, sizeof(struct op_history *), compare_importance);
    if (changes->op)
        write_dtypes(point, "dtypes", count ? ops[0]->dtypes : 0);

    cJSON *list = cJSON_AddArrayToObject(point, "changes");
    int64_t changed = 0;
    for (size_t i = 0; i < count; i++) {
        struct op_history *op = ops[i];
        struct sighting *last = is_static ? &op->last_static : &op->last_executed;
        /* A run that stopped early may just not have come to the dtypes that it lacks. */
        bool is_telling = is_finished || (op->dtypes & ~last->dtypes);
        if (is_telling && last->dtypes && last->dtypes != op->dtypes && changed++ < CHANGES_MAX)
            write_change(op, last, json_append_object(list));
        if (is_telling)
            *last = (struct sighting){op->dtypes, text_of(facts, "id")};
        op->dtypes = 0;
        op->flops = 0;
    }
    json_add_count(point, "changed_ops", changed);
}

void dtype_changes_free(struct dtype_changes *changes) {
    tdestroy(changes->series, free);
    tdestroy(changes->ops, free);
    buffer_free(&changes->seen);
}
