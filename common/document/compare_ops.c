#include "common/document/compare_ops.h"

#include <errno.h>
#include <string.h>

#include "common/document/json.h"
#include "common/document/module_path.h"
#include "common/document/run_traits.h"

/* Contributions from this size on show as a tenth of a point. */
static const double NOTABLE_CONTRIBUTION = 0.0005;

/* Some layers, and what one op did in them all. */
struct layers {
    struct op_use uses[RUN_PAIR];
    struct buffer paths; /* of const char * */
};

/* One op in a set of repeated layers. */
struct repeats {
    const char *op, *module; /* of the first */
    enum op_class op_class;
    struct layers by_change[OP_CHANGE_COUNT], all;
    bool came_folded; /* a run does not tell these layers apart */
    bool failed;      /* memory ran out */
};

/* How far the op lifts a run above a's coverage. Over all ops, that is 0 for a and delta for b. */
static double lift(const struct lineup *lineup, size_t run) {
    return lineup_op_covered(lineup, run) -
           lineup->runs[RUN_A].covered * lineup_op_share(lineup, run);
}

static double contribution_of(const struct lineup *lineup) {
    return without_rounding_error(lift(lineup, RUN_B) - lift(lineup, RUN_A));
}

static enum op_change change_of(const struct lineup *lineup) {
    const struct op_pair pair = lineup_pair(lineup, RUN_A, RUN_B);
    return op_change_overall(&pair);
}

static cJSON *add_entry(struct lineup *lineup, enum op_change change, double contribution) {
    const struct op_pair pair = lineup_pair(lineup, RUN_A, RUN_B);
    bool notable =
        fabs(contribution) >= NOTABLE_CONTRIBUTION || op_change_is_notable(change, pair.op_class);
    cJSON *op = lineup_add_entry(lineup, (double[]){fabs(contribution), notable, -(double)change});
    json_add_text(op, "change", op_change_names[change]);
    json_add_share(op, "contribution", contribution);
    json_add_flag(op, "notable", notable);
    cJSON *phases = cJSON_AddArrayToObject(op, "phases");
    for (int phase = 0; change != OP_SAME && phase < PHASE_COUNT; phase++)
        if (op_change_in_phase(&pair, phase) != OP_SAME)
            json_add_item(phases, NULL, cJSON_CreateString(phase_names[phase]));
    json_add_item(op, "a", lineup_describe_use(lineup, RUN_A));
    json_add_item(op, "b", lineup_describe_use(lineup, RUN_B));
    return op;
}

static void add_layer(struct layers *layers, const struct lineup *lineup) {
    for (size_t run = 0; run < RUN_PAIR; run++)
        op_use_add(&layers->uses[run], &lineup->uses[run]);
    buffer_append(&layers->paths, (const void *)&lineup->module, sizeof lineup->module);
}

/* Makes the layers the lineup's current op. */
static void select_layers(struct lineup *lineup, const struct repeats *repeats,
                          const struct layers *layers) {
    lineup->op = repeats->op;
    lineup->op_class = repeats->op_class;
    memcpy(lineup->uses, layers->uses, sizeof layers->uses);
}

static void add_layers_entry(struct lineup *lineup, struct repeats *repeats,
                             const struct layers *layers, enum op_change change) {
    const char *const *paths = (const char *const *)(const void *)layers->paths.data;
    size_t count = layers->paths.size / sizeof *paths;
    if (!count || change == OP_SAME)
        return;
    select_layers(lineup, repeats, layers);
    /* Kernels are not kept by module. */
    bool is_known = lineup->by.basis != BASIS_GPU_TIME;
    cJSON *entry = add_entry(lineup, change, is_known ? contribution_of(lineup) : (double)NAN);
    struct buffer folded = {0};
    module_path_fold(&folded, paths, count);
    json_add_text(entry, "module", repeats->module ? buffer_text(&folded) : NULL);
    json_add_item(entry, "modules",
                  cJSON_CreateStringArray(paths, repeats->module ? (int)count : 0));
    repeats->failed |= folded.failed;
    buffer_free(&folded);
}

static void add_repeats_entries(struct lineup *lineup, struct repeats *repeats) {
    if (repeats->came_folded) {
        select_layers(lineup, repeats, &repeats->all);
        add_layers_entry(lineup, repeats, &repeats->all, change_of(lineup));
        return;
    }
    for (int change = 0; change < OP_CHANGE_COUNT; change++)
        add_layers_entry(lineup, repeats, &repeats->by_change[change], change);
}

static void free_layers(struct layers *layers, bool *failed) {
    *failed |= layers->paths.failed;
    buffer_free(&layers->paths);
}

/* Takes the current op in its module and in the layers that repeat it. False if memory ran out. */
static bool compare_repeats(struct lineup *lineup) {
    struct repeats repeats = {lineup->op, lineup->module, .op_class = lineup->op_class};
    do {
        add_layer(&repeats.by_change[change_of(lineup)], lineup);
        add_layer(&repeats.all, lineup);
        repeats.came_folded |= module_path_is_folded(lineup->module);
    } while (lineup_next_repeat(lineup));
    add_repeats_entries(lineup, &repeats);
    for (int change = 0; change < OP_CHANGE_COUNT; change++)
        free_layers(&repeats.by_change[change], &repeats.failed);
    free_layers(&repeats.all, &repeats.failed);
    return !repeats.failed;
}

static int compare_modules(struct lineup *lineup, cJSON *comparison, struct error *error) {
    if (!run_names_modules(lineup->runs[RUN_A].document) ||
        !run_names_modules(lineup->runs[RUN_B].document)) {
        cJSON_AddNullToObject(comparison, "modules");
        return 0;
    }
    bool is_whole = true;
    lineup_restart_by_module(lineup);
    while (lineup_next(lineup))
        is_whole &= compare_repeats(lineup);
    int result = lineup_end(lineup, cJSON_AddArrayToObject(comparison, "modules"), error);
    return is_whole ? result : fail(error, ENOMEM, "out of memory");
}

int compare_ops(struct lineup *lineup, cJSON *comparison, struct error *error) {
    while (lineup_next(lineup))
        add_entry(lineup, change_of(lineup), contribution_of(lineup));
    int result = lineup_end(lineup, cJSON_AddArrayToObject(comparison, "ops"), error);
    return result ? result : compare_modules(lineup, comparison, error);
}
