#include "common/compare/dtype_moves.h"

#include <string.h>

/* By so much the counts of a run that a budget has sampled may be off. */
static const double SAMPLING_ERROR = 0.05;

/* Ops that can do each other's work: a class, all the classes with FLOPs, or every op. */
enum { FAMILY_FLOPS = CLASS_MATMUL, FAMILY_ALL = CLASS_COUNT };

/* What some ops did, taken together. */
struct group {
    struct op_use uses[RUN_PAIR];
    dtype_set dtypes[RUN_PAIR], rose, fell, sure;
};

struct search {
    const struct op_shift *const *shifts;
    size_t count;
    const struct run_extent *runs;
    struct buffer *moves;
    size_t first_move; /* those before it are the caller's */
};

void op_calls_add(struct op_calls *calls, enum dtype dtype, int phase, double count, double flops) {
    calls->of[dtype] += count;
    calls->flops += fmax(flops, 0);
    calls->dtypes |= 1u << dtype;
    calls->in_training |= phase > PHASE_FORWARD ? 1u << dtype : 0;
}

/* For each step, or else as a share of the run's calls. */
static double rate_of(const struct op_shift *shift, const struct run_extent *runs, int run,
                      int dtype) {
    bool has_steps = runs[RUN_A].steps > 0 && runs[RUN_B].steps > 0;
    return shift->in[run].of[dtype] / (has_steps ? runs[run].steps : fmax(runs[run].calls, 1));
}

/* A run has more of a dtype only if it has more both in all and for its length. */
static bool has_more(const struct op_shift *shift, const struct run_extent *runs, int run,
                     int dtype) {
    double margin = runs[RUN_A].is_sampled || runs[RUN_B].is_sampled ? 1 + SAMPLING_ERROR : 1;
    return runs[RUN_A].is_finished && runs[RUN_B].is_finished &&
           shift->in[run].of[dtype] > margin * shift->in[!run].of[dtype] &&
           rate_of(shift, runs, run, dtype) > margin * rate_of(shift, runs, !run, dtype);
}

/* A short or sampled run may just have missed what is rare, such as an evaluation. It cannot have
 * missed a part of training, and it would not have just as many more calls in other dtypes. */
static bool truly_lacks(const struct op_shift *shift, const struct run_extent *runs, int run,
                        int dtype) {
    if (run == RUN_B && !runs[run].is_finished)
        return false;
    if (runs[run].is_finished && !runs[run].is_sampled && !(runs[run].steps < runs[!run].steps))
        return true;
    if (shift->in[!run].in_training & 1u << dtype && runs[run].steps > 0)
        return true;
    double surplus = 0;
    for (int other = 0; other < DTYPE_COUNT; other++)
        surplus += fmax(rate_of(shift, runs, run, other) - rate_of(shift, runs, !run, other), 0);
    return fabs(surplus / rate_of(shift, runs, !run, dtype) - 1) < SAMPLING_ERROR;
}

/* Finds the dtypes that came and went. */
static void start_shift(struct op_shift *shift, const struct run_extent runs[RUN_PAIR]) {
    shift->rose = shift->in[RUN_B].dtypes & ~shift->in[RUN_A].dtypes;
    shift->fell = shift->in[RUN_A].dtypes & ~shift->in[RUN_B].dtypes;
    shift->sure = 0;
    for (int dtype = 0; (shift->rose | shift->fell) >> dtype; dtype++) {
        const dtype_set own = (shift->rose | shift->fell) & 1u << dtype;
        if (own && truly_lacks(shift, runs, own & shift->rose ? RUN_A : RUN_B, dtype))
            shift->sure |= own;
    }
}

void op_shift_in_run(struct op_shift *shift, const struct run_extent runs[RUN_PAIR]) {
    const dtype_set kept = shift->in[RUN_A].dtypes & shift->in[RUN_B].dtypes;
    start_shift(shift, runs);
    for (int dtype = 0; kept >> dtype; dtype++) {
        const dtype_set own = kept & 1u << dtype;
        shift->rose |= own && has_more(shift, runs, RUN_B, dtype) ? own : 0;
        shift->fell |= own && has_more(shift, runs, RUN_A, dtype) ? own : 0;
    }
}

/* The calls may only have been sampled in another module, unless the run's own counts agree. */
void op_shift_in_module(struct op_shift *shift, const struct run_extent runs[RUN_PAIR],
                        const struct op_shift *whole) {
    start_shift(shift, runs);
    shift->sure &= whole ? (shift->rose & whole->rose) | (shift->fell & whole->fell) : 0;
}

static void group_add(struct group *group, const struct op_shift *shift) {
    for (int run = 0; run < RUN_PAIR; run++) {
        group->dtypes[run] |= shift->in[run].dtypes;
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            group->uses[run].calls.of[ALL_PHASES][dtype] += shift->in[run].of[dtype];
    }
    group->rose |= shift->rose;
    group->fell |= shift->fell;
    group->sure |= shift->sure;
}

static dtype_set gained(const struct group *group) {
    return group->dtypes[RUN_B] & ~group->dtypes[RUN_A];
}

/* A run that stopped early may just not have come to the dtypes that it lacks. */
static dtype_set lost(const struct search *search, const struct group *group) {
    return search->runs[RUN_B].is_finished ? group->dtypes[RUN_A] & ~group->dtypes[RUN_B] : 0;
}

static struct dtype_move *move_of(const struct search *search, const char *op) {
    struct dtype_move *moves = (struct dtype_move *)(void *)search->moves->data;
    for (size_t i = search->first_move; i < search->moves->size / sizeof *moves; i++)
        if (strcmp(moves[i].op, op) == 0)
            return &moves[i];
    return NULL;
}

/* Unless the comparison's rule calls it no change. It takes the place of the op's earlier move. */
static void add_move(struct search *search, struct group *group, const struct op_shift *shift,
                     struct dtype_move move) {
    for (int run = 0; run < RUN_PAIR; run++) {
        group->uses[run].ran = true;
        group->uses[run].is_estimate = search->runs[run].is_sampled;
    }
    move.op = shift->op;
    move.flops = fmax(shift->in[RUN_A].flops, shift->in[RUN_B].flops);
    move.change = op_change_overall(
        &(struct op_pair){&group->uses[RUN_A], &group->uses[RUN_B], move.op_class, BASIS_CALLS});
    if (move.change == OP_SAME)
        return;
    struct dtype_move *earlier = move.kind == MOVE_REPLACED ? move_of(search, move.op) : NULL;
    if (earlier)
        *earlier = move;
    else
        buffer_append(search->moves, &move, sizeof move);
}

static void find_in_op(struct search *search, const struct op_shift *shift) {
    const dtype_set a = shift->in[RUN_A].dtypes, b = shift->in[RUN_B].dtypes;
    if (!a || !b || !(shift->rose | shift->fell))
        return;
    struct group op = {0};
    group_add(&op, shift);
    bool is_exchange = op.rose && op.fell;
    struct dtype_move move = {.op_class = shift->op_class, .from = a, .to = b};
    if ((gained(&op) | lost(search, &op)) & (is_exchange ? ~0u : op.sure)) {
        add_move(search, &op, shift, move);
    } else if (is_exchange && op_class_has_flops(shift->op_class)) {
        /* The calls of other ops come and go with the data. */
        move.kind = MOVE_PARTLY;
        move.from = op.fell;
        move.to = op.rose;
        add_move(search, &op, shift, move);
    }
}

static int family_of(const struct op_shift *shift) {
    return op_class_has_flops(shift->op_class) ? FAMILY_FLOPS : (int)shift->op_class;
}

static bool is_in_family(const struct op_shift *shift, int family) {
    return family == FAMILY_ALL || family == family_of(shift);
}

/* The op that speaks for those of a family that gave up (RUN_A) or took on (RUN_B) calls in one of
 * `dtypes`, and did not just change their own. A forward op's name is the best known. */
static const struct op_shift *find_lead(const struct search *search, int family, int run,
                                        dtype_set dtypes) {
    const struct op_shift *lead = NULL;
    for (size_t i = 0; i < search->count; i++) {
        const struct op_shift *shift = search->shifts[i];
        const dtype_set along = run == RUN_B ? shift->rose : shift->fell;
        if (!is_in_family(shift, family) || !(along & dtypes) ||
            along != (shift->rose | shift->fell))
            continue;
        if (run == RUN_A && shift->in[RUN_B].dtypes && family != FAMILY_FLOPS)
            continue;
        int order =
            lead ? ORDER_OF(!strstr(shift->op, "backward"), !strstr(lead->op, "backward")) : 1;
        order = order ? order : ORDER_OF(!shift->in[!run].dtypes, !lead->in[!run].dtypes);
        order = order ? order : ORDER_OF(shift->in[run].flops, lead->in[run].flops);
        lead = (order ? order : strcmp(lead->op, shift->op)) > 0 ? shift : lead;
    }
    return lead;
}

static bool find_replacement(struct search *search, int family, struct group *all) {
    bool has_flops = family == FAMILY_FLOPS;
    /* What left must not simply have come back in another op. */
    dtype_set left = has_flops ? all->fell & ~all->rose : lost(search, all);
    const struct op_shift *old = find_lead(search, family, RUN_A, gained(all) ? ~0u : left);
    dtype_set wanted = gained(all) ? gained(all) : ~left;
    const struct op_shift *new = old ? find_lead(search, family, RUN_B, wanted & ~old->fell) : NULL;
    if (!new || (!has_flops && new->in[RUN_A].dtypes && !gained(all)))
        return false;
    add_move(search, all, new,
             (struct dtype_move){.kind = MOVE_REPLACED,
                                 .replaced = old->op,
                                 .op_class = old->op_class,
                                 .from = old->fell,
                                 .to = new->rose});
    return true;
}

static void find_in_family(struct search *search, int family) {
    struct group all = {0};
    for (size_t i = 0; i < search->count; i++)
        if (is_in_family(search->shifts[i], family))
            group_add(&all, search->shifts[i]);
    if (!all.dtypes[RUN_A] || !all.dtypes[RUN_B] || find_replacement(search, family, &all))
        return;
    /* Any edit of a model adds and removes ops of the other classes. */
    if (family != FAMILY_FLOPS && family != CLASS_NORM)
        return;
    const struct op_shift *added = find_lead(search, family, RUN_B, gained(&all) & all.sure);
    const struct op_shift *shift =
        added ? added : find_lead(search, family, RUN_A, lost(search, &all) & all.sure);
    if (shift && !shift->in[added ? RUN_A : RUN_B].dtypes)
        add_move(search, &all, shift,
                 (struct dtype_move){.kind = added ? MOVE_ADDED : MOVE_REMOVED,
                                     .op_class = shift->op_class,
                                     .from = all.dtypes[RUN_A],
                                     .to = all.dtypes[RUN_B]});
}

void dtype_moves_find(const struct op_shift *const *shifts, size_t count,
                      const struct run_extent runs[RUN_PAIR], struct buffer *moves) {
    const size_t size = moves->size;
    struct search search = {shifts, count, runs, moves, size / sizeof(struct dtype_move)};
    bool has_moved[FAMILY_ALL] = {false}, has_any = false;
    for (size_t i = 0; i < count; i++) {
        const struct op_shift *shift = shifts[i];
        find_in_op(&search, shift);
        if (shift->rose | shift->fell)
            has_any = has_moved[family_of(shift)] = true;
    }
    for (int family = 0; family < FAMILY_ALL; family++)
        if (has_moved[family])
            find_in_family(&search, family);
    /* As when a fused norm gives way to the arithmetic that it stands for. */
    if (has_any && moves->size == size)
        find_in_family(&search, FAMILY_ALL);
}
