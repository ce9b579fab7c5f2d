#include "client/paddle/analysis.h"

#include <stdlib.h>

#include "client/base/display.h"
#include "client/paddle/op_facts.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/frameworks.h"
#include "common/model/notes.h"

/* Each runs code that the program does not hold. */
static const char opaque_ops[] = "cinn_launch cinn_runtime.jit_kernel custom_engine dlnne_engine "
                                 "lite_engine openvino_engine py_func run_program tensorrt_engine";

void analysis_count_op(struct draft *draft, const struct op *op, enum dtype dtype, double bytes) {
    /* Paddle's table gives a loop the dtype of its inputs, but it must not weigh in coverage. */
    if (op_is_structure(op))
        dtype = DTYPE_OTHER;
    const struct row_key key = {.name = op->type->name,
                                .device = "unknown",
                                .kind = ROW_OP,
                                .op_class = op->type->op_class,
                                .dtype = dtype,
                                .phase = op->phase};
    draft_add(draft, 0, &key, (struct draft_amounts){1, op_flops(op), bytes, 0});
}

void analysis_count_cast(struct draft *draft, const struct value *source, enum dtype to) {
    const struct row_key key = {.kind = ROW_CAST, .dtype = source->dtype, .to_dtype = to};
    draft_add(draft, 0, &key, (struct draft_amounts){.calls = 1, .bytes = value_bytes(source)});
}

static enum dtype count(struct draft *draft, const struct program *program, const struct op *op) {
    enum dtype dtype = op_dtype(program, op).dtype;
    const struct row_key native = {.name = op->type->native, .kind = ROW_NATIVE, .dtype = dtype};
    draft_add(draft, 0, &native, (struct draft_amounts){.calls = 1});
    analysis_count_op(draft, op, dtype, op_bytes(op));
    const struct value *source = operands_find(op->inputs, "X", 0);
    const struct value *result = operands_find(op->outputs, "Out", 0);
    if (op->type->op_class == CLASS_CAST && source && result && source->dtype != result->dtype)
        analysis_count_cast(draft, source, result->dtype);
    return dtype;
}

static void add_blind_spot(struct draft *draft, const char *kind, const struct op *op,
                           const char *consequence) {
    struct error detail;
    if (!op)
        return;
    error_set(&detail, "the program holds %s; %s", op->type->name, consequence);
    draft_add_blind_spot(draft, kind, detail.text);
}

/* Returns whether the program shows all of its work. */
static bool find_blind_spots(struct draft *draft, const struct program *program) {
    const struct op *opaque = NULL, *custom = NULL, *control = NULL;
    for (size_t i = program_op_count(program); i > 0; i--) {
        const struct op *op = program_op(program, i - 1);
        if (op_is(op, opaque_ops))
            opaque = op;
        else if (text_starts_with(op->type->native, "custom_op."))
            custom = op;
        else if (op->first_sub_block)
            control = op;
    }
    add_blind_spot(draft, BLIND_COMPILED, opaque, "the code that it runs is not in the file");
    add_blind_spot(draft, BLIND_CUSTOM_OP, custom, "a custom op's own work is not known");
    add_blind_spot(draft, BLIND_CONTROL_FLOW, control,
                   "the ops of a loop or branch count once, however often they would run");
    return !opaque;
}

void analysis_make_run(const struct program *program, const struct launch_options *labels,
                       struct run *run) {
    struct draft draft = {0};
    size_t ops[DTYPE_COUNT] = {0};
    for (size_t i = 0; i < program_op_count(program); i++)
        ops[count(&draft, program, program_op(program, i))]++;
    bool is_complete = find_blind_spots(&draft, program);
    draft_finish(&draft, run);
    draft_free(&draft);
    if (labels)
        draft_label(run, labels, true);
    struct run_facts *facts = &run->facts;
    facts->kind = RUN_STATIC;
    facts->framework = frameworks[FRAMEWORK_PADDLE].name;
    facts->framework_version = *program->version ? run_keep(run, program->version) : NULL;
    facts->started_ms = facts->ended_ms = wall_ms();
    facts->is_complete = is_complete;
    if (ops[DTYPE_FP16] || ops[DTYPE_BF16])
        facts->amp.dtype = ops[DTYPE_FP16] >= ops[DTYPE_BF16] ? DTYPE_FP16 : DTYPE_BF16;
}

static op_list copy_rows(struct run *run, op_list rows) {
    op_list copy = {0};
    FOR_EACH(row, rows) {
        row->op = run_keep(run, row->op);
        row->device = run_keep(run, row->device);
        RUN_APPEND(run, copy, *row);
    }
    return copy;
}

void analysis_add_blocks(const struct program *program, struct run *run) {
    struct draft *drafts = calloc(program->block_count, sizeof *drafts);
    run->failed |= !drafts;
    run->members |= WITH_BLOCKS;
    for (size_t i = 0; drafts && i < program_op_count(program); i++)
        count(&drafts[program_op(program, i)->block->index], program, program_op(program, i));
    for (size_t i = 0; drafts && i < program->block_count; i++) {
        SCOPED(run) own = {0};
        draft_finish(&drafts[i], &own);
        struct run_section block = {.number = (int64_t)i,
                                    .ops = copy_rows(run, own.ops),
                                    .casts = copy_rows(run, own.casts),
                                    .native_ops = copy_rows(run, own.native_ops)};
        RUN_APPEND(run, run->blocks, block);
        run->failed |= own.failed;
        draft_free(&drafts[i]);
    }
    free(drafts);
}

struct mixture {
    const struct op *first;
    struct op_dtype found; /* in the first */
    size_t count;
};

static void warn_of_mixture(const struct mixture *mixture) {
    const struct op_dtype *found = &mixture->found;
    struct error others = {""};
    if (mixture->count > 1)
        error_set(&others, "; %zu ops of that name mix dtypes", mixture->count);
    say("warning: %s in block %zu has different %s dtypes (%s and %s)%s",
        mixture->first->type->native, mixture->first->block->index,
        found->stray_input ? "input" : "input and output", dtype_names[found->dtype],
        dtype_names[found->stray_input ? found->stray_input : found->stray_output], others.text);
}

void analysis_warn_of_mixed_dtypes(const struct program *program) {
    struct mixture *mixtures = calloc(program->type_count + 1, sizeof *mixtures);
    if (!mixtures)
        return;
    for (size_t i = 0; i < program_op_count(program); i++) {
        const struct op *op = program_op(program, i);
        struct op_dtype found = op_dtype(program, op);
        struct mixture *mixture = &mixtures[op->type->index];
        if ((found.stray_input || found.stray_output) && !mixture->count++)
            *mixture = (struct mixture){op, found, 1};
    }
    for (size_t i = 0; i < program->type_count; i++)
        if (mixtures[i].count)
            warn_of_mixture(&mixtures[i]);
    free(mixtures);
}
