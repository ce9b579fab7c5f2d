#include "common/document/compare.h"
#include "common/document/json.h"

static void add_op(struct lineup *lineup) {
    cJSON *changes = cJSON_CreateArray(), *cells = cJSON_CreateArray();
    bool changed = false, notable = false;
    double largest_share = 0;
    for (size_t run = 0; run < lineup->run_count; run++) {
        if (run > 0 && (lineup->uses[run - 1].ran || lineup->uses[run].ran)) {
            const struct op_pair pair = lineup_pair(lineup, run - 1, run);
            enum op_change change = op_change_overall(&pair);
            changed |= change != OP_SAME;
            notable |= op_change_is_notable(change, pair.op_class);
            json_add_item(changes, NULL, cJSON_CreateString(op_change_names[change]));
        } else {
            json_add_item(changes, NULL, cJSON_CreateNull());
        }
        json_add_item(cells, NULL, lineup_describe_use(lineup, run));
        largest_share = fmax(largest_share, lineup_op_share(lineup, run));
    }
    cJSON *op = lineup_add_entry(
        lineup, (double[]){notable, largest_share, op_class_computes(lineup->op_class)});
    json_add_flag(op, "changed", changed);
    json_add_flag(op, "notable", notable);
    json_add_item(op, "changes", changes);
    json_add_item(op, "cells", cells);
}

int compare_matrix(const cJSON *const *documents, size_t count, struct measure_by by, cJSON *out,
                   struct error *error) {
    struct lineup lineup;
    lineup_start(&lineup, documents, count, by);
    lineup_write_measure(&lineup, out);
    cJSON *runs = cJSON_AddArrayToObject(out, "runs");
    for (size_t run = 0; run < count; run++) {
        cJSON *column = json_append_object(runs);
        lineup_write_run(&lineup, run, column);
        json_add_share(column, "delta", run ? lineup_delta(&lineup, run - 1, run) : (double)NAN);
    }
    while (lineup_next(&lineup))
        add_op(&lineup);
    return lineup_end(&lineup, cJSON_AddArrayToObject(out, "ops"), error);
}
