#include "client/paddle/pir_phases.h"

static void delay(struct op *op, enum phase earliest) {
    if (earliest > op->phase)
        op->phase = earliest;
}

/* An op that reads a gradient is a backward op at the earliest. */
static void follow_inputs(struct op *op) {
    if (op->block->owner)
        delay(op, op->block->owner->phase);
    for (size_t i = 0; i < op->inputs.count; i++)
        if (op->inputs.items[i].value->maker)
            delay(op, op->inputs.items[i].value->maker->phase);
}

/* An op that only makes a constant or a list belongs to the phase that first needs it. */
static void follow_readers(struct op *op) {
    enum phase needed_in = PHASE_COUNT;
    for (size_t i = 0; i < op->outputs.count; i++)
        if (op->outputs.items[i].value->needed_in < needed_in)
            needed_in = op->outputs.items[i].value->needed_in;
    bool only_supplies = !op->inputs.count || op_is(op, "full_like builtin.combine");
    if (only_supplies && needed_in != PHASE_COUNT)
        delay(op, needed_in);
    for (size_t i = 0; i < op->inputs.count; i++)
        if (op->phase < op->inputs.items[i].value->needed_in)
            op->inputs.items[i].value->needed_in = op->phase;
}

void pir_find_phases(struct program *program) {
    size_t count = program_op_count(program);
    for (size_t i = 0; i < count; i++)
        follow_inputs(program_op(program, i));
    for (size_t i = count; i > 0; i--)
        follow_readers(program_op(program, i - 1));
}
