#include "daemon/query/dtype_changes.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/row.h"
#include "common/run/module_path.h"
#include "common/run/module_pattern.h"
#include "daemon/query/diagnosis_tables.h"

#define ITEMS(type, buffer) ((type *)(void *)(buffer).data)
#define COUNT_IN(type, buffer) ((buffer).size / sizeof(type))

struct op_history {
    struct op_shift shift;    /* from the baseline to the run in hand; its op points to `text` */
    struct op_calls last;     /* in the last baseline that had it, */
    struct past_run last_run; /* which is this */
    bool is_in_play;
    char text[];
};

struct series_entry {
    int64_t key;
    struct op_history *op; /* NULL for a series that is not followed */
    int dtype, phase;
    bool is_compiled;
};

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct op_history *)left)->shift.op,
                  ((const struct op_history *)right)->shift.op);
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
        tfind(&(struct op_history){.shift.op = name}, &changes->ops, compare_names);
    if (found)
        return *found;
    size_t size = strlen(name) + 1;
    struct op_history *op = malloc(sizeof *op + size);
    if (op) {
        *op = (struct op_history){0};
        op->shift.op = memcpy(op->text, name, size);
    }
    return plant(changes, op, &changes->ops, compare_names);
}

static void describe_series(struct dtype_changes *changes, struct series_entry *entry) {
    sqlite3_stmt *row =
        db_query(changes->db,
                 "SELECT op, class, dtype, phase, instr(context, '" ROW_CONTEXT_COMPILED "')"
                 " FROM series WHERE key = ?1 AND kind = 'op'" AND_WORK_FILTER,
                 "itt", entry->key, changes->only.phase, changes->only.device);
    if (!db_next(changes->db, row))
        return;
    int op_class = vocabulary_find(op_class_names, CLASS_COUNT, db_text(row, 1));
    int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, db_text(row, 2));
    if (op_class < 0 || dtype < 0 ||
        (!changes->op && !basis_includes(BASIS_CALLS, op_class, dtype)))
        return;
    entry->op = find_op(changes, db_text(row, 0));
    entry->dtype = dtype;
    entry->is_compiled = db_integer(row, 4);
    entry->phase = vocabulary_find(phase_names, PHASE_COUNT, db_text(row, 3));
    if (entry->op)
        entry->op->shift.op_class = op_class;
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

/* Returns the dtypes that it found. */
static dtype_set read_run(struct dtype_changes *changes, struct past_run *run) {
    struct db *db = changes->db;
    sqlite3_stmt *row =
        changes->op ? db_query(db,
                               "SELECT key, calls, flops FROM series CROSS JOIN run_counts"
                               " ON run = ? AND series = key WHERE op = ? AND kind = 'op'",
                               "it", run->key, changes->op)
                    : db_query(db, "SELECT series, calls, flops FROM run_counts WHERE run = ?", "i",
                               run->key);
    dtype_set dtypes = 0;
    while (db_next(db, row)) {
        const struct series_entry *entry = find_series(changes, db_integer(row, 0));
        const double calls = db_real(row, 1);
        if (!entry || !entry->op || !(calls > 0))
            continue;
        if (!entry->op->is_in_play)
            buffer_append(&changes->in_play, (const void *)&entry->op, sizeof(struct op_history *));
        entry->op->is_in_play = true;
        op_calls_add(&entry->op->shift.in[RUN_B], entry->dtype, entry->phase, calls,
                     db_real(row, 2));
        run->extent.calls += calls;
        run->is_compiled |= entry->is_compiled;
        dtypes |= 1u << entry->dtype;
    }
    changes->failed |= changes->in_play.failed;
    return dtypes;
}

/* Returns whether there were any. */
static bool find_moves(struct dtype_changes *changes, const struct buffer *shifts,
                       const struct past_run *const runs[RUN_PAIR], const char *module) {
    SCOPED(buffer) found = {0};
    dtype_moves_find(ITEMS(const struct op_shift *, *shifts),
                     COUNT_IN(const struct op_shift *, *shifts),
                     (struct run_extent[]){runs[RUN_A]->extent, runs[RUN_B]->extent}, &found);
    /* A compiler writes the light ops of the backward pass anew. Modules leave those out anyway. */
    bool spans_compiler = !module && runs[RUN_A]->is_compiled != runs[RUN_B]->is_compiled;
    const size_t count = changes->pattern && !module ? 0 : COUNT_IN(struct dtype_move, found);
    for (size_t i = 0; i < count; i++) {
        struct found_move move = {ITEMS(struct dtype_move, found)[i], runs[RUN_A]->id};
        if (spans_compiler && !op_class_has_flops(move.move.op_class))
            continue;
        move.move.module = module;
        buffer_append(&changes->moves, &move, sizeof move);
    }
    changes->failed |= shifts->failed || found.failed || changes->moves.failed;
    return count;
}

static void add_shift(struct buffer *shifts, const struct op_shift *shift) {
    buffer_append(shifts, (const void *)&shift, sizeof(const struct op_shift *));
}

/* An op that the baseline lacks is compared with the last run that had it. */
static bool changed_since_earlier(struct dtype_changes *changes, const struct op_history *op,
                                  const struct past_run *run) {
    struct op_shift shift = op->shift;
    SCOPED(buffer) alone = {0};
    shift.in[RUN_A] = op->last;
    op_shift_in_run(&shift, (struct run_extent[]){op->last_run.extent, run->extent});
    add_shift(&alone, &shift);
    return find_moves(changes, &alone, (const struct past_run *[]){&op->last_run, run}, NULL);
}

static void compare_ops(struct dtype_changes *changes, const struct past_run *run) {
    const struct past_run *baseline = &changes->baseline;
    SCOPED(buffer) shifts = {0};
    for (size_t i = 0; i < COUNT_IN(struct op_history *, changes->in_play); i++) {
        struct op_history *op = ITEMS(struct op_history *, changes->in_play)[i];
        bool is_in_baseline = op->last_run.key == baseline->key;
        op->shift.in[RUN_A] = is_in_baseline ? op->last : (struct op_calls){0};
        op_shift_in_run(&op->shift, (struct run_extent[]){baseline->extent, run->extent});
        if (is_in_baseline || !op->last_run.key || !changed_since_earlier(changes, op, run))
            add_shift(&shifts, &op->shift);
    }
    find_moves(changes, &shifts, (const struct past_run *[]){baseline, run}, NULL);
}

static bool is_followed(const struct dtype_changes *changes, const struct op_row *row) {
    const struct work_filter only = changes->only;
    return row->calls > 0 && basis_includes(BASIS_CALLS, row->op_class, row->dtype) &&
           op_row_is_typical_of_module(row) && work_filter_passes(only, row) &&
           (!changes->op || strcmp(changes->op, row->op) == 0);
}

/* Adds to `shifts`, which holds a struct op_shift for each op of the module. */
static void add_module_rows(struct dtype_changes *changes, op_list rows, int run,
                            struct buffer *shifts) {
    FOR_EACH(row, rows) {
        if (!is_followed(changes, row))
            continue;
        size_t place = 0, count = COUNT_IN(struct op_shift, *shifts);
        while (place < count && strcmp(ITEMS(struct op_shift, *shifts)[place].op, row->op) != 0)
            place++;
        if (place == count)
            buffer_append(shifts, &(struct op_shift){row->op, .op_class = row->op_class},
                          sizeof(struct op_shift));
        if (!shifts->failed)
            op_calls_add(&ITEMS(struct op_shift, *shifts)[place].in[run], row->dtype, row->phase,
                         (double)row->calls, row->flops);
    }
    changes->failed |= shifts->failed;
}

static void compare_module(struct dtype_changes *changes, const struct run_section *before,
                           const struct run_section *now, const struct past_run *run) {
    const char *name = now->name, *pattern = changes->pattern;
    if (!name || strcmp(name, MODULE_NOT_SEEN) == 0 ||
        (pattern && !module_pattern_may_cover(pattern, name)))
        return;
    SCOPED(buffer) own = {0};
    SCOPED(buffer) shifts = {0};
    add_module_rows(changes, before->ops, RUN_A, &own);
    add_module_rows(changes, now->ops, RUN_B, &own);
    BUFFER_EACH(struct op_shift, shift, own) {
        const struct op_history *whole = find_op(changes, shift->op);
        op_shift_in_module(shift, (struct run_extent[]){changes->baseline.extent, run->extent},
                           whole && whole->is_in_play ? &whole->shift : NULL);
        add_shift(&shifts, shift);
    }
    find_moves(changes, &shifts, (const struct past_run *[]){&changes->baseline, run}, name);
}

/* The moves point into `before` and `now`, which the caller frees. */
static void compare_modules(struct dtype_changes *changes, const struct past_run *run,
                            struct run *before, struct run *now) {
    diagnosis_read_differing_modules(changes->db, (int64_t[]){changes->baseline.key, run->key},
                                     changes->pattern, (struct run *[]){before, now});
    changes->failed |= before->failed || now->failed;
    const section_list old = before->modules, new = now->modules;
    for (size_t a = 0, b = 0; a < old.count && b < new.count;) {
        int order = module_path_compare(old.items[a].name, new.items[b].name);
        if (order == 0)
            compare_module(changes, &old.items[a], &new.items[b], run);
        a += order <= 0;
        b += order >= 0;
    }
}

/* Leaves the baseline's ops in play, with nothing in hand. */
static void end_run(struct dtype_changes *changes, const struct past_run *run, bool is_baseline) {
    struct op_history **ops = ITEMS(struct op_history *, changes->in_play);
    size_t kept = 0;
    if (is_baseline)
        changes->baseline = *run;
    for (size_t i = 0; i < COUNT_IN(struct op_history *, changes->in_play); i++) {
        struct op_history *op = ops[i];
        if (is_baseline && op->shift.in[RUN_B].dtypes) {
            op->last = op->shift.in[RUN_B];
            op->last_run = *run;
        }
        op->shift.in[RUN_B] = (struct op_calls){0};
        if ((op->is_in_play = op->last_run.key && op->last_run.key == changes->baseline.key))
            ops[kept++] = op;
    }
    changes->in_play.size = kept * sizeof(struct op_history *);
}

void dtype_changes_add(struct dtype_changes *changes, int64_t key, struct run *run,
                       struct trend_point *point) {
    const struct run_facts *facts = &run->facts;
    struct past_run own = {key, .extent = {count_or_nan(facts->steps), 0,
                                           facts->status == RUN_FINISHED, facts->is_sampled}};
    utf8_copy(own.id, sizeof own.id, or_else(facts->id, ""));
    const dtype_set dtypes = read_run(changes, &own);
    if (changes->op)
        dtype_set_list(dtypes, run, &point->dtypes);
    /* A job that died while it was being set up tells nothing of its training. */
    bool is_telling = dtypes && (own.extent.is_finished || facts->steps > 0 ||
                                 run_data_of(changes->db, key) == RUN_HAS_DATA);
    SCOPED(run) before = {0};
    SCOPED(run) now = {0};
    buffer_clear(&changes->moves);
    if (is_telling && changes->baseline.key) {
        compare_ops(changes, &own);
        compare_modules(changes, &own, &before, &now);
    }
    dtype_change_list_make(ITEMS(struct found_move, changes->moves),
                           COUNT_IN(struct found_move, changes->moves), run, point);
    /* What an unfinished run lacks must not look new in the next one. */
    end_run(changes, &own,
            is_telling &&
                (own.extent.is_finished || point->change_count || !changes->baseline.key));
}

void dtype_changes_free(struct dtype_changes *changes) {
    tdestroy(changes->series, free);
    tdestroy(changes->ops, free);
    buffer_free(&changes->in_play);
    buffer_free(&changes->moves);
}
