#include "client/paddle/analysis.h"

#include <errno.h>
#include <stdlib.h>

#include "client/paddle/op_dtype.h"
#include "client/paddle/op_work.h"
#include "common/clock.h"
#include "common/document/json.h"
#include "common/notes.h"
#include "common/text.h"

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
    draft_add(draft, 0, &key, (struct draft_amounts){1, op_flops(op), bytes});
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

static struct draft_facts facts_of(const struct program *program) {
    int64_t now = wall_ms();
    return (struct draft_facts){.kind = "static",
                                .framework = "paddle",
                                .framework_version = *program->version ? program->version : NULL,
                                .started_ms = now,
                                .ended_ms = now,
                                .steps = -1};
}

cJSON *analysis_document(const struct program *program, const struct launch_options *labels,
                         struct measure_by by) {
    struct draft draft = {0};
    size_t ops[DTYPE_COUNT] = {0};
    for (size_t i = 0; i < program_op_count(program); i++)
        ops[count(&draft, program, program_op(program, i))]++;
    struct draft_facts facts = facts_of(program);
    facts.complete = find_blind_spots(&draft, program);
    if (ops[DTYPE_FP16] || ops[DTYPE_BF16])
        facts.amp_dtype = dtype_names[ops[DTYPE_FP16] >= ops[DTYPE_BF16] ? DTYPE_FP16 : DTYPE_BF16];
    cJSON *document = draft_document(&draft, &facts, labels, by);
    draft_free(&draft);
    return document;
}

static bool add_block(cJSON *blocks, size_t index, cJSON *own_document) {
    static const char *const keys[] = {"coverage", "ops", "casts", "native_ops"};
    cJSON *block = json_append_object(blocks);
    json_add_count(block, "block", (int64_t)index);
    bool ok = own_document;
    for (size_t i = 0; ok && i < COUNT_OF(keys); i++)
        cJSON_AddItemToObjectCS(block, keys[i], cJSON_DetachItemFromObject(own_document, keys[i]));
    cJSON_Delete(own_document);
    return ok && !json_failed();
}

int analysis_add_blocks(const struct program *program, struct measure_by by, cJSON *document) {
    struct draft *drafts = calloc(program->block_count, sizeof *drafts);
    if (!drafts)
        return -ENOMEM;
    for (size_t i = 0; i < program_op_count(program); i++)
        count(&drafts[program_op(program, i)->block->index], program, program_op(program, i));
    const struct draft_facts facts = facts_of(program);
    cJSON *blocks = cJSON_AddArrayToObject(document, "blocks");
    bool ok = blocks;
    for (size_t i = 0; i < program->block_count; i++) {
        ok = ok && add_block(blocks, i, draft_document(&drafts[i], &facts, NULL, by));
        draft_free(&drafts[i]);
    }
    free(drafts);
    return ok ? 0 : -ENOMEM;
}
