#include "client/paddle/plan.h"

#include <errno.h>
#include <string.h>

#include "client/paddle/analysis.h"
#include "client/paddle/op_work.h"
#include "client/paddle/plan_walk.h"
#include "common/document/json.h"
#include "common/document/read.h"

static const struct value *find_low_precision(struct operands operands) {
    for (size_t i = 0; i < operands.count; i++)
        if (dtype_is_low_precision(operands.items[i].value->dtype))
            return operands.items[i].value;
    return NULL;
}

int plan_check_program(const struct program *program, struct error *error) {
    for (size_t i = 0; i < program_op_count(program); i++) {
        const struct op *op = program_op(program, i);
        const struct value *low = find_low_precision(op->inputs);
        if (low || (low = find_low_precision(op->outputs)))
            return fail(error, EINVAL,
                        "it is not an fp32 program: op %zu, %s, has a tensor in %s. Save the model "
                        "without AMP, or use 'ampprof analyze' to see what it has now",
                        i, op->type->name, dtype_names[low->dtype]);
    }
    return 0;
}

/* NULL if memory ran out. */
static struct amp_listing *look_up_types(struct program *program, const cJSON *lists) {
    struct amp_listing *listings =
        program_allocate(program, program->type_count * sizeof *listings);
    /* Types are numbered in order of first use. */
    for (size_t i = 0, found = 0; listings && i < program_op_count(program); i++) {
        const struct op_type *type = program_op(program, i)->type;
        if (type->index == found)
            listings[found++] = amp_look_up(amp_list_name(program, type, lists), lists);
    }
    return listings;
}

static void write_settings(const struct amp_settings *settings, cJSON *object) {
    static const char *const copied[] = {"device", "kernels_checked", "framework_version",
                                         "custom_allow", "custom_block"};
    json_add_text(object, "level", amp_level_names[settings->level]);
    json_add_text(object, "dtype", dtype_names[settings->dtype]);
    json_add_flag(object, "promote", settings->promotes);
    json_add_flag(object, "decorate", settings->decorates);
    for (size_t i = 0; object && i < COUNT_OF(copied); i++)
        cJSON_AddItemToObject(object, copied[i],
                              cJSON_Duplicate(member(settings->lists, copied[i]), true));
}

static void write_op(const struct op *op, const struct planned_op *planned, cJSON *row) {
    json_add_count(row, "index", (int64_t)op->index);
    json_add_count(row, "block", (int64_t)op->block->index);
    json_add_text(row, "op", op->type->name);
    json_add_text(row, "native_op", op->type->native);
    json_add_text(row, "class", op_class_names[op->type->op_class]);
    json_add_text(row, "dtype", dtype_names[planned->decision.dtype]);
    json_add_text(row, "reason", amp_reason_names[planned->decision.reason]);
    json_add_amount(row, "flops", op_flops(op));
    if (!cJSON_AddItemToObject(row, "casts", planned->casts))
        cJSON_Delete(planned->casts);
}

static void write_ops(struct plan_walk *walk, cJSON *rows) {
    for (size_t i = 0; i < program_op_count(walk->program); i++) {
        const struct op *op = program_op(walk->program, i);
        const struct planned_op *planned = &walk->ops[i];
        if (planned->casts) {
            write_op(op, planned, json_append_object(rows));
            analysis_count_op(&walk->totals, op, planned->decision.dtype, planned->bytes);
        }
    }
}

static void add_note(cJSON *notes, const char *text) {
    if (notes)
        cJSON_AddItemToArray(notes, cJSON_CreateString(text));
}

static bool has_row_with(const cJSON *rows, const char *key, const char *text) {
    const cJSON *row;
    cJSON_ArrayForEach(row, rows)
        if (strcmp(text_or(row, key, ""), text) == 0)
            return true;
    return false;
}

static bool lacks_flops(const struct program *program) {
    for (size_t i = 0; i < program_op_count(program); i++) {
        const struct op *op = program_op(program, i);
        if (op->phase == PHASE_FORWARD && op->type->formula && isnan(op_flops(op)))
            return true;
    }
    return false;
}

static void write_notes(const struct plan_walk *walk, const cJSON *rows, cJSON *notes) {
    const struct amp_settings *settings = walk->settings;
    if (settings->decorates)
        add_note(notes, "the parameters are cast as paddle.amp.decorate does at O2; --no-decorate "
                        "plans for auto_cast alone");
    if (!text_of(settings->lists, "device"))
        add_note(notes, "every op is taken to have a kernel; --device checks that");
    else if (!cJSON_IsTrue(member(settings->lists, "kernels_checked")))
        add_note(notes, "this Paddle was not built for that device, so every op is taken to have a "
                        "kernel; name a build that was with --python to check that");
    if (!cJSON_IsTrue(member(settings->lists, "avoids_missing_kernels")) &&
        has_row_with(rows, "reason", amp_reason_names[WHY_NO_KERNEL]))
        add_note(notes, "on this device Paddle does not keep an op with no kernel in fp32 by "
                        "itself: put those ops on its block list");
    if ((size_t)cJSON_GetArraySize(rows) < program_op_count(walk->program))
        add_note(notes, "backward and optimizer ops are left out; a gradient is computed in the "
                        "dtype of its forward op");
    if (lacks_flops(walk->program))
        add_note(notes, "some sizes are dynamic, so FLOPs are not known; a share of calls can be "
                        "far from that of the work. Save the model with fixed input sizes");
    if (walk->program->is_legacy)
        add_note(notes, "this is a legacy program, planned by the rules of auto_cast; "
                        "paddle.static.amp.decorate has lists of its own");
}

/* The totals are those of the run that the planned program would make. */
static bool write_totals(const struct draft *totals, struct measure_by by, cJSON *document) {
    static const char *const keys[] = {"coverage", "casts"};
    cJSON *run = draft_document(totals, &(struct draft_facts){0}, NULL, by);
    bool ok = run;
    for (size_t i = 0; ok && i < COUNT_OF(keys); i++)
        cJSON_AddItemToObjectCS(document, keys[i], cJSON_DetachItemFromObject(run, keys[i]));
    cJSON_Delete(run);
    return ok;
}

cJSON *plan_document(struct program *program, const struct amp_settings *settings,
                     struct measure_by by) {
    cJSON *document = cJSON_CreateObject();
    json_add_text(document, "format", "ampprof.plan/1");
    write_settings(settings, cJSON_AddObjectToObject(document, "settings"));
    cJSON *notes = cJSON_AddArrayToObject(document, "notes");
    struct plan_walk walk = {
        .program = program,
        .settings = settings,
        .listings = look_up_types(program, settings->lists),
        .ops = program_allocate(program, program_op_count(program) * sizeof *walk.ops)};
    cJSON *rows = cJSON_AddArrayToObject(document, "ops");
    bool ok = walk.listings && walk.ops;
    if (ok) {
        plan_walk(&walk);
        write_ops(&walk, rows);
        write_notes(&walk, rows, notes);
        ok = write_totals(&walk.totals, by, document);
    }
    draft_free(&walk.totals);
    if (ok)
        return document;
    cJSON_Delete(document);
    return NULL;
}
