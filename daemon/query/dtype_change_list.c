#include "daemon/query/dtype_change_list.h"

#include <string.h>

#include "common/run/module_path.h"

enum { CHANGES_MAX = 10, MODULES_MAX = 10, MODULES_IN_TEXT = 2 };

/* Moves that are told as one change, in the words of the first. */
struct change {
    const struct found_move *moves;
    size_t count;
};

void dtype_set_list(dtype_set dtypes, struct run *run, text_list *names) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const char *name = dtype_names[dtype];
        if (dtypes & 1u << dtype)
            RUN_APPEND(run, *names, name);
    }
}

static int compare_stories(const struct dtype_move *a, const struct dtype_move *b) {
    int order = strcmp(a->op, b->op);
    return order ? order : ORDER_OF(a->change, b->change);
}

/* The whole run's comes before its modules', and repeated layers come in a row. */
static int compare_moves(const void *left, const void *right) {
    const struct dtype_move *a = left, *b = right;
    int order = compare_stories(a, b);
    order = order ? order : module_path_compare_folded(a->module, b->module);
    return order ? order : module_path_compare(a->module, b->module);
}

static int compare_importance(const void *left, const void *right) {
    const struct dtype_move *a = &((const struct change *)left)->moves->move,
                            *b = &((const struct change *)right)->moves->move;
    int order = ORDER_OF(op_class_has_flops(b->op_class), op_class_has_flops(a->op_class));
    order = order ? order : ORDER_OF(!a->replaced, !b->replaced);
    /* A backward op only follows its forward op, and has no modules unless it has FLOPs. */
    order = order ? order
                  : ORDER_OF(((const struct change *)right)->count > 1 || b->module,
                             ((const struct change *)left)->count > 1 || a->module);
    order = order ? order : ORDER_OF(b->flops, a->flops);
    return order ? order : compare_stories(a, b);
}

static void list_modules(struct change change, struct run *run, struct dtype_change *listed) {
    SCOPED(buffer) layers = {0}, folded = {0};
    for (size_t i = 0; i < change.count; i++) {
        const char *module = change.moves[i].move.module;
        if (!module)
            continue;
        buffer_append(&layers, (const void *)&module, sizeof module);
        if (i + 1 < change.count &&
            module_path_compare_folded(module, change.moves[i + 1].move.module) == 0)
            continue;
        if (listed->modules.count == MODULES_MAX) {
            listed->modules_omitted++;
        } else if (!layers.failed) {
            buffer_clear(&folded);
            module_path_fold(&folded, (const char *const *)(const void *)layers.data,
                             layers.size / sizeof module);
            const char *kept = run_keep_buffer(run, &folded);
            RUN_APPEND(run, listed->modules, kept);
        }
        run->failed |= layers.failed;
        buffer_clear(&layers);
    }
}

static void append_joined(struct buffer *out, text_list texts, size_t most, const char *between) {
    for (size_t i = 0; i < texts.count && i < most; i++)
        buffer_printf(out, "%s%s", i ? between : "", texts.items[i]);
}

static void write_text(const struct dtype_change *change, enum move_kind kind, struct buffer *out) {
    bool is_of_op = kind == MOVE_DTYPES || kind == MOVE_PARTLY;
    buffer_printf(out, "%s %s", is_of_op ? change->op : op_class_names[change->op_class],
                  kind == MOVE_PARTLY ? "partly " : "");
    append_joined(out, change->from, DTYPE_COUNT, "+");
    buffer_append_text(out, " -> ");
    append_joined(out, change->to, DTYPE_COUNT, "+");
    buffer_append_text(out, change->modules.count ? " in " : "");
    append_joined(out, change->modules, MODULES_IN_TEXT, ", ");
    int64_t others = (int64_t)change->modules.count + change->modules_omitted - MODULES_IN_TEXT;
    if (others > 0)
        buffer_printf(out, " and %lld other module%s", (long long)others, others > 1 ? "s" : "");
    if (change->replaced)
        buffer_printf(out, " (%s in place of %s)", change->op, change->replaced);
    else if (!is_of_op)
        buffer_printf(out, " (%s is %s)", change->op, kind == MOVE_ADDED ? "new" : "gone");
}

static void add_change(struct change change, struct run *run, struct trend_point *point) {
    const struct dtype_move *move = &change.moves->move;
    struct dtype_change listed = {.op = run_keep(run, move->op),
                                  .replaced = run_keep(run, move->replaced),
                                  .previous = run_keep(run, change.moves->previous),
                                  .op_class = (word_index)move->op_class};
    SCOPED(buffer) text = {0};
    dtype_set_list(move->from, run, &listed.from);
    dtype_set_list(move->to, run, &listed.to);
    list_modules(change, run, &listed);
    write_text(&listed, move->kind, &text);
    listed.text = run_keep_buffer(run, &text);
    RUN_APPEND(run, point->changes, listed);
}

/* Modules share a change with the whole run, or with modules that had the same dtypes. */
static bool joins(const struct dtype_move *first, const struct dtype_move *other) {
    return compare_stories(first, other) == 0 &&
           (!first->module || (first->from == other->from && first->to == other->to));
}

/* What a module says of its own dtypes is plainer than that a part of the run's calls moved. */
static bool is_told_by_next(const struct found_move *moves, size_t count) {
    return moves->move.kind == MOVE_PARTLY && !moves->move.module && count > 1 &&
           compare_stories(&moves[0].move, &moves[1].move) == 0;
}

void dtype_change_list_make(struct found_move *moves, size_t count, struct run *run,
                            struct trend_point *point) {
    struct change *changes = calloc(count + 1, sizeof *changes);
    size_t made = 0;
    run->failed |= !changes;
    if (count)
        qsort(moves, count, sizeof *moves, compare_moves);
    for (size_t i = 0; changes && i < count; i++) {
        if (made && joins(&changes[made - 1].moves->move, &moves[i].move))
            changes[made - 1].count++;
        else if (!is_told_by_next(&moves[i], count - i))
            changes[made++] = (struct change){&moves[i], 1};
    }
    if (made)
        qsort(changes, made, sizeof *changes, compare_importance);
    for (size_t i = 0; i < made && i < CHANGES_MAX; i++)
        add_change(changes[i], run, point);
    point->change_count = (int64_t)made;
    free(changes);
}
