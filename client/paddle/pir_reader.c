/* Reads a PIR program. Its keys are terse: "#" is a name, "%" an id, "I" and "O" an op's inputs and
 * outputs, "TT" a type, "A" the attributes, and "D" the data of a type or an attribute. */
#include <cjson/cJSON.h>
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "client/paddle/program.h"
#include "client/paddle/readers.h"
#include "common/base/text.h"
#include "common/json/json_tree.h"
#include "common/json/read.h"

enum {
    MAIN_OP_DEPTH = 7,   /* in {"program": {"regions": [{"blocks": [{"ops": [ */
    DEPTH_PER_BLOCK = 6, /* an op, its regions, a region, its blocks, a block and its ops */
    BYTES_PER_VALUE = 5, /* Paddle writes 8 on average */
};
_Static_assert(JSON_DEPTH_MAX == DEPTH_PER_BLOCK * PROGRAM_NESTING_MAX + 64,
               "the limit on JSON's depth is also that on a PIR program's blocks");

/* The tensors that one id stands for: one, several for a list, or none for a result that is left
 * out. The memory is the program's. */
struct value_list {
    struct value **items;
    size_t count;
};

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

static const struct {
    const char *names;
    enum dtype dtype;
    uint8_t size;
} elements[] = {
    {"t_f32", DTYPE_FP32, 4},
    {"t_f16", DTYPE_FP16, 2},
    {"t_bf16", DTYPE_BF16, 2},
    {"t_f64", DTYPE_FP64, 8},
    {"t_f8e4m3fn t_f8e5m2", DTYPE_FP8, 1},
    {"t_bool t_i8 t_ui8", DTYPE_INT, 1},
    {"t_i16 t_ui16", DTYPE_INT, 2},
    {"t_i32 t_ui32", DTYPE_INT, 4},
    {"t_i64 t_ui64 t_index", DTYPE_INT, 8},
    {"t_c64", DTYPE_OTHER, 8},
    {"t_c128", DTYPE_OTHER, 16},
};

/* Compares the type's name without its dialect. */
static bool type_is(const cJSON *type, const char *names) {
    const char *name = text_or(type, "#", ""), *dot = strchr(name, '.');
    return text_is_among(dot ? dot + 1 : name, names);
}

static const cJSON *part_of(const cJSON *type, int index) {
    return cJSON_GetArrayItem(member(type, "D"), index);
}

/* Every kind of tensor starts with its element type, or with another tensor type that does. */
static struct value *read_tensor(const cJSON *type, struct program *program) {
    const cJSON *shape = NULL;
    for (; part_of(type, 0); type = part_of(type, 0))
        if (type_is(type, "t_dtensor"))
            shape = part_of(type, 1);
    struct value *value =
        program_add_value(program, cJSON_IsArray(shape) ? cJSON_GetArraySize(shape) : -1);
    if (!value)
        return NULL;
    for (int axis = 0; axis < value->shape.rank; axis++) {
        double size = cJSON_GetNumberValue(cJSON_GetArrayItem(shape, axis));
        value->shape.dims[axis] = size >= 0 && size < (double)INT64_MAX ? (int64_t)size : -1;
    }
    for (size_t i = 0; i < COUNT_OF(elements); i++) {
        if (type_is(type, elements[i].names)) {
            value->dtype = elements[i].dtype;
            value->element_size = elements[i].size;
        }
    }
    return value;
}

/* False if memory ran out. */
static bool read_type(const cJSON *type, struct program *program, struct value_list *values) {
    bool is_list = type_is(type, "t_vec");
    values->count =
        is_list ? (size_t)cJSON_GetArraySize(member(type, "D")) : !type_is(type, "NULL");
    values->items = program_allocate(program, values->count * sizeof(struct value *));
    const cJSON *item = is_list ? part_of(type, 0) : type;
    for (size_t i = 0; values->items && i < values->count; i++, item = item ? item->next : NULL)
        if (!(values->items[i] = read_tensor(item, program)))
            return false;
    return values->items;
}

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
    JSON_EACH(attribute, member(json, "A"))
        if (text_is(attribute, "N", name))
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
    if (!definition || !read_type(type, reader->program, &definition->values))
        return fail(reader->error, ENOMEM, "out of memory");
    definition->id = id;
    if (!tsearch(definition, &reader->definitions, compare_ids))
        return fail(reader->error, ENOMEM, "out of memory");
    collect(reader, definition->values, position, false);
    return 0;
}

static int read_inputs(struct reader *reader, const cJSON *json, struct op *op) {
    uint32_t position = 0, settings_from = first_setting(op);
    JSON_EACH(input, member(json, "I")) {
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
    op->asks_for_fp32 = text_is(attribute_of(json, "dtype"), "D", "float32");
    op->adds_mask =
        op_is(op, "add") && op->inputs.count == 2 && is_own_op_of(json, "MultiHeadAttention");
    /* Of the list that it takes, `slice` passes on one tensor. */
    double index = op_is(op, "builtin.slice") ? number_of(attribute_of(json, "index"), "D") : -1;
    if (index >= 0 && index < (double)op->inputs.count)
        op->inputs = (struct operands){op->inputs.items + (size_t)index, 1};
    FOR_EACH(output, op->outputs)
        output->value->is_parameter = op_is(op, "builtin.parameter");
}

static int read_op(struct reader *reader, const cJSON *json, struct block *block);

static int read_sub_block(struct reader *reader, const cJSON *json, struct op *owner) {
    struct block *block = program_add_block(reader->program, reader->program->block_count, owner);
    if (!block)
        return fail(reader->error, ENOMEM, "out of memory");
    int result = read_definitions(reader, member(json, "args"), "#", &block->arguments);
    JSON_EACH(op, member(json, "ops"))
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
    JSON_EACH(region, member(json, "regions"))
        JSON_EACH(sub_block, member(region, "blocks"))
            if (!result)
                result = read_sub_block(reader, sub_block, op);
    return result;
}

static bool is_program(const char *key) {
    return key && strcmp(key, "program") == 0;
}

/* Reads each op of the main block as it ends, with its sub-blocks, and drops its tree. */
static int take_op(void *context, cJSON *const *path, size_t depth) {
    struct reader *reader = context;
    if (depth > 0 && path[1]->string && strcmp(path[1]->string, "traceEvents") == 0)
        return fail(reader->error, EINVAL,
                    "it is a profiler's trace, which 'ampprof import' reads");
    cJSON *ops = depth == MAIN_OP_DEPTH ? path[depth - 1] : NULL;
    if (!ops || !is_program(path[1]->string) || !ops->string || strcmp(ops->string, "ops") != 0)
        return 0;
    int result = read_op(reader, path[depth], reader->main_block);
    cJSON_Delete(cJSON_DetachItemViaPointer(ops, path[depth]));
    return result ? result : JSON_RELEASED;
}

static int check_outline(const cJSON *rest, struct error *error) {
    if (!text_is(member(rest, "base_code"), "magic", "pir"))
        return fail(error, EINVAL,
                    "it is JSON, but not a Paddle program, whose base_code.magic is \"pir\"");
    const cJSON *region = cJSON_GetArrayItem(member(member(rest, "program"), "regions"), 0);
    const cJSON *ops = member(cJSON_GetArrayItem(member(region, "blocks"), 0), "ops");
    if (!cJSON_IsArray(ops) || cJSON_GetArraySize(ops))
        return fail(error, EINVAL, "it is damaged: its main block has no list of ops");
    return 0;
}

static void delay(struct op *op, enum phase earliest) {
    if (earliest > op->phase)
        op->phase = earliest;
}

/* An op that reads a gradient is a backward op at the earliest. */
static void follow_inputs(struct op *op) {
    if (op->block->owner)
        delay(op, op->block->owner->phase);
    FOR_EACH(input, op->inputs)
        if (input->value->maker)
            delay(op, input->value->maker->phase);
}

/* An op that only makes a constant or a list belongs to the phase that first needs it. */
static void follow_readers(struct op *op) {
    enum phase needed_in = PHASE_COUNT;
    FOR_EACH(output, op->outputs)
        if (output->value->needed_in < needed_in)
            needed_in = output->value->needed_in;
    bool only_supplies = !op->inputs.count || op_is(op, "full_like builtin.combine");
    if (only_supplies && needed_in != PHASE_COUNT)
        delay(op, needed_in);
    FOR_EACH(input, op->inputs)
        if (op->phase < input->value->needed_in)
            input->value->needed_in = op->phase;
}

/* A saved program does not say which of its ops are backward or optimizer ops. Their names tell for
 * some, and the flow of data for the rest. */
static void find_phases(struct program *program) {
    size_t count = program_op_count(program);
    for (size_t i = 0; i < count; i++)
        follow_inputs(program_op(program, i));
    for (size_t i = count; i > 0; i--)
        follow_readers(program_op(program, i - 1));
}

int pir_read(const uint8_t *bytes, size_t size, struct program *program, struct error *error) {
    struct reader reader = {
        .program = program, .main_block = program_add_block(program, 0, NULL), .error = error};
    if (!reader.main_block)
        return fail(error, ENOMEM, "out of memory");
    cJSON *rest;
    /* An editor may have saved a layer's name in another encoding, which does us no harm. */
    const struct json_reader json = {is_program, BYTES_PER_VALUE, take_op, &reader,
                                     .allows_any_bytes = true};
    int result = json_tree_parse(&json, (const char *)bytes, size, &rest, error);
    if (!result)
        result = check_outline(rest, error);
    if (!result)
        find_phases(program);
    cJSON_Delete(rest);
    program_forget_tree(reader.definitions);
    buffer_free(&reader.operands);
    buffer_free(&reader.name);
    return result;
}
