/* Reads a PIR program. Its keys are terse: "#" is a name, "%" an id, "I" and "O" an op's inputs and
 * outputs, "TT" a type, "A" the attributes, and "D" the data of a type or an attribute. */
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "client/paddle/pir_json.h"
#include "client/paddle/pir_phases.h"
#include "client/paddle/pir_types.h"
#include "client/paddle/readers.h"
#include "common/document/read.h"
#include "common/text.h"

struct definition {
    double id;
    struct value_list values;
};

struct reader {
    struct program *program;
    struct block *main_block;
    void *definitions; /* a tree */
    struct buffer operands, name;
    struct error *error;
};

/* PIR passes some floating attributes as operands, which follow the op's real inputs. */
static const struct {
    const char *names;
    uint32_t first;
} settings[] = {
    {"uniform eye full_with_tensor", 0},
    {"scale clip fill fill_grad full_like pad pad_double_grad", 1},
    {"dropout dropout_grad clip_grad clip_double_grad pad_grad allclose isclose lstsq", 2},
    {"merged_adam", 9},
    {"adam adamw", 10},
};

static uint32_t first_setting(const struct op *op) {
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (op_is(op, settings[i].names))
            return settings[i].first;
    return UINT32_MAX;
}

/* "1.matmul" is pd_op.matmul. */
static const char *spell_out(struct buffer *name, const char *saved) {
    static const char *const dialects[] = {"builtin", "pd_op", "cf", "custom_op", "pd_dist"};
    size_t dialect = (size_t)(saved[0] - '0');
    if (strcmp(saved, "p") == 0)
        return "builtin.parameter";
    if (dialect >= COUNT_OF(dialects) || saved[1] != '.')
        return saved;
    buffer_clear(name);
    buffer_printf(name, "%s%s", dialects[dialect], saved + 1);
    return buffer_text(name);
}

static const cJSON *attribute_of(const cJSON *json, const char *name) {
    const cJSON *attribute;
    cJSON_ArrayForEach(attribute, member(json, "A"))
        if (strcmp(text_or(attribute, "N", ""), name) == 0)
            return member(attribute, "AT");
    return NULL;
}

static int compare_ids(const void *left, const void *right) {
    double a = ((const struct definition *)left)->id, b = ((const struct definition *)right)->id;
    return ORDER_OF(a, b);
}

static void collect(struct reader *reader, struct value_list values, uint32_t position,
                    bool is_setting) {
    for (size_t i = 0; i < values.count; i++) {
        const struct operand operand = {values.items[i], NULL, position, is_setting};
        buffer_append(&reader->operands, &operand, sizeof operand);
    }
}

/* Gives `id` the values of `type`, and collects them. */
static int define(struct reader *reader, double id, const cJSON *type, uint32_t position) {
    if (isnan(id))
        return fail(reader->error, EINVAL, "it is damaged: a value has no id");
    struct definition *definition = program_allocate(reader->program, sizeof *definition);
    if (!definition || !pir_type_read(type, reader->program, &definition->values))
        return fail(reader->error, ENOMEM, "out of memory");
    definition->id = id;
    if (!tsearch(definition, &reader->definitions, compare_ids))
        return fail(reader->error, ENOMEM, "out of memory");
    collect(reader, definition->values, position, false);
    return 0;
}

static int read_inputs(struct reader *reader, const cJSON *json, struct op *op) {
    uint32_t position = 0, settings_from = first_setting(op);
    const cJSON *input;
    cJSON_ArrayForEach(input, member(json, "I")) {
        const struct definition wanted = {.id = number_of(input, "%")};
        struct definition **found =
            isnan(wanted.id) ? NULL : tfind(&wanted, &reader->definitions, compare_ids);
        /* 0 is an input that is left out. Below it are the main block's own arguments. */
        if (!found && !(wanted.id <= 0))
            return fail(reader->error, EINVAL,
                        "it is damaged: input %u of a %s op is not the result of an earlier op",
                        position, op->type->native);
        if (found && wanted.id != 0)
            collect(reader, (*found)->values, position, position >= settings_from);
        if (reader->operands.size / sizeof(struct operand) > PROGRAM_OPERANDS_MAX)
            break; /* and be refused below */
        position++;
    }
    return program_keep_operands(reader->program, &reader->operands, &op->inputs, reader->error);
}

/* Reads results, whose id is under "%", or a block's arguments, whose id is under "#". */
static int read_definitions(struct reader *reader, const cJSON *list, const char *id_key,
                            struct operands *operands) {
    /* A parameter has its one result in place of the list. */
    bool is_single = cJSON_IsObject(list);
    const cJSON *item = is_single ? list : cJSON_GetArrayItem(list, 0);
    for (uint32_t position = 0; item; item = is_single ? NULL : item->next) {
        int result = define(reader, number_of(item, id_key), member(item, "TT"), position++);
        if (result)
            return result;
    }
    return program_keep_operands(reader->program, &reader->operands, operands, reader->error);
}

/* `struct_name` is a path of layers' classes, such as "/Encoder/MultiHeadAttention_1/". */
static bool is_own_op_of(const cJSON *json, const char *layer) {
    const char *path = text_or(attribute_of(json, "struct_name"), "D", "");
    const char *slash = *path ? memrchr(path, '/', strlen(path) - 1) : NULL;
    if (!slash || !text_starts_with(slash + 1, layer))
        return false;
    const char *rest = slash + 1 + strlen(layer);
    return rest[strspn(rest, "_0123456789")] == '/';
}

static void read_attributes(const cJSON *json, struct op *op) {
    op->asks_for_fp32 = strcmp(text_or(attribute_of(json, "dtype"), "D", ""), "float32") == 0;
    op->adds_mask =
        op_is(op, "add") && op->inputs.count == 2 && is_own_op_of(json, "MultiHeadAttention");
    /* Of the list that it takes, `slice` passes on one tensor. */
    double index = op_is(op, "builtin.slice") ? number_of(attribute_of(json, "index"), "D") : -1;
    if (index >= 0 && index < (double)op->inputs.count)
        op->inputs = (struct operands){op->inputs.items + (size_t)index, 1};
    for (size_t i = 0; i < op->outputs.count; i++)
        op->outputs.items[i].value->is_parameter = op_is(op, "builtin.parameter");
}

static int read_op(struct reader *reader, const cJSON *json, struct block *block);

static int read_sub_block(struct reader *reader, const cJSON *json, struct op *owner) {
    struct block *block = program_add_block(reader->program, reader->program->block_count, owner);
    if (!block)
        return fail(reader->error, ENOMEM, "out of memory");
    int result = read_definitions(reader, member(json, "args"), "#", &block->arguments);
    const cJSON *op;
    cJSON_ArrayForEach(op, member(json, "ops"))
        if (!result)
            result = read_op(reader, op, block);
    return result;
}

static int read_op(struct reader *reader, const cJSON *json, struct block *block) {
    struct op *op;
    const char *name = spell_out(&reader->name, text_or(json, "#", ""));
    int result = program_add_op(reader->program, name, block, &op, reader->error);
    if (!result)
        result = read_inputs(reader, json, op);
    if (!result)
        result = read_definitions(reader, member(json, "O"), "%", &op->outputs);
    if (result)
        return result;
    read_attributes(json, op);
    op_claim_outputs(op);
    const cJSON *region, *sub_block;
    cJSON_ArrayForEach(region, member(json, "regions"))
        cJSON_ArrayForEach(sub_block, member(region, "blocks"))
            if (!result)
                result = read_sub_block(reader, sub_block, op);
    return result;
}

static int take_op(void *context, const cJSON *json) {
    struct reader *reader = context;
    return read_op(reader, json, reader->main_block);
}

static int check_outline(const cJSON *rest, struct error *error) {
    if (member(rest, "traceEvents"))
        return fail(error, EINVAL, "it is a profiler's trace, which 'ampprof import' reads");
    if (strcmp(text_or(member(rest, "base_code"), "magic", ""), "pir") != 0)
        return fail(error, EINVAL,
                    "it is JSON, but not a Paddle program, whose base_code.magic is \"pir\"");
    const cJSON *region = cJSON_GetArrayItem(member(member(rest, "program"), "regions"), 0);
    const cJSON *ops = member(cJSON_GetArrayItem(member(region, "blocks"), 0), "ops");
    if (!cJSON_IsArray(ops) || cJSON_GetArraySize(ops))
        return fail(error, EINVAL, "it is damaged: its main block has no list of ops");
    return 0;
}

int pir_read(const uint8_t *bytes, size_t size, struct program *program, struct error *error) {
    struct reader reader = {
        .program = program, .main_block = program_add_block(program, 0, NULL), .error = error};
    if (!reader.main_block)
        return fail(error, ENOMEM, "out of memory");
    cJSON *rest;
    int result = pir_json_parse(bytes, size, take_op, &reader, &rest, error);
    if (!result)
        result = check_outline(rest, error);
    if (!result)
        pir_find_phases(program);
    cJSON_Delete(rest);
    program_forget_tree(reader.definitions);
    buffer_free(&reader.operands);
    buffer_free(&reader.name);
    return result;
}
