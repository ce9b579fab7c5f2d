/* Reads a legacy program: a ProgramDesc in protobuf. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/paddle/legacy.pb-c.h"
#include "client/paddle/program.h"
#include "client/paddle/readers.h"
#include "common/base/text.h"
#include "common/rules/paddle_names.h"

enum { TAG_BLOCK = 0x0A, TAG_BLOCK_INDEX = 0x08, WIRE_TYPE_BITS = 7, WIRE_LENGTH_PREFIXED = 2 };
enum { ELEMENT_FP32 = 5 };

/* Its names point into the message, and its memory is the program's. */
struct scope {
    struct named_value *variables; /* sorted by name */
    size_t count;
};

/* The scopes that one block sees, nearest first. */
struct scope_chain {
    const struct scope *scopes[PROGRAM_NESTING_MAX];
    size_t count;
};

struct named_value {
    const char *name;
    struct value *value;
};

/* By the numbers of Paddle's VarType. */
static const struct {
    enum dtype dtype;
    uint8_t size;
} elements[] = {
    [0] = {DTYPE_INT, 1},     [1] = {DTYPE_INT, 2},   [2] = {DTYPE_INT, 4},
    [3] = {DTYPE_INT, 8},     [4] = {DTYPE_FP16, 2},  [5] = {DTYPE_FP32, 4},
    [6] = {DTYPE_FP64, 8},    [19] = {DTYPE_INT, 8},  [20] = {DTYPE_INT, 1},
    [21] = {DTYPE_INT, 1},    [22] = {DTYPE_BF16, 2}, [23] = {DTYPE_OTHER, 8},
    [24] = {DTYPE_OTHER, 16}, [32] = {DTYPE_FP8, 1},  [33] = {DTYPE_FP8, 1},
};

enum {
    KIND_DENSE = 7,
    KIND_SELECTED_ROWS = 8,
    KIND_ARRAY = 13,
    KIND_STRINGS = 26,
    KIND_VOCABULARY = 27,
    KIND_SPARSE_COO = 30,
    KIND_SPARSE_CSR = 31,
};

#define FIRST(message, field) ((message) && (message)->n_##field ? (message)->field[0] : NULL)

/* NULL for a kind of variable that has no dtype, such as a scope or a feed list. */
static const Legacy__Tensor *tensor_of(const Legacy__Type *type) {
    const Legacy__Holder *dense = FIRST(type, dense), *array = FIRST(type, array);
    const Legacy__Tensor *const by_kind[] = {[KIND_DENSE] = FIRST(dense, tensor),
                                             [KIND_ARRAY] = FIRST(array, tensor),
                                             [KIND_SELECTED_ROWS] = FIRST(type, selected_rows),
                                             [KIND_STRINGS] = FIRST(type, strings),
                                             [KIND_VOCABULARY] = FIRST(type, vocabulary),
                                             [KIND_SPARSE_COO] = FIRST(type, sparse_coo),
                                             [KIND_SPARSE_CSR] = FIRST(type, sparse_csr)};
    return type && (size_t)type->kind < COUNT_OF(by_kind) ? by_kind[type->kind] : NULL;
}

static struct value *read_variable(const Legacy__Variable *variable, struct program *program) {
    const Legacy__Type *type = FIRST(variable, type);
    const Legacy__Tensor *tensor = tensor_of(type);
    bool has_shape = tensor && type->kind == KIND_DENSE;
    struct value *value = program_add_value(program, has_shape ? (int)tensor->n_dimensions : -1);
    if (!value || !tensor)
        return value;
    for (int axis = 0; axis < value->shape.rank; axis++)
        value->shape.dims[axis] = tensor->dimensions[axis];
    value->is_parameter = variable->persistable;
    size_t element = (size_t)tensor->element;
    if (element < COUNT_OF(elements) && elements[element].size) {
        value->dtype = elements[element].dtype;
        value->element_size = elements[element].size;
    } else {
        /* It has a dtype, which Paddle's rule counts, but not one whose size we know. */
        value->element_size = 1;
        value->shape.rank = -1;
    }
    return value;
}

static bool read_scope(const Legacy__Block *block, struct program *program, struct scope *scope) {
    scope->count = block->n_variables;
    scope->variables = program_allocate(program, scope->count * sizeof *scope->variables);
    if (!scope->variables)
        return false;
    for (size_t i = 0; i < scope->count; i++) {
        scope->variables[i].name = block->variables[i]->name;
        scope->variables[i].value = read_variable(block->variables[i], program);
        if (!scope->variables[i].value)
            return false;
    }
    qsort(scope->variables, scope->count, sizeof *scope->variables, text_compare_leading);
    return true;
}

/* Gives one scope for each block. */
static int scopes_read(const Legacy__Program *message, struct program *program,
                       struct scope **scopes, struct error *error) {
    *scopes = program_allocate(program, message->n_blocks * sizeof **scopes);
    bool ok = *scopes;
    for (size_t i = 0; ok && i < message->n_blocks; i++)
        ok = read_scope(message->blocks[i], program, &(*scopes)[i]);
    return ok ? 0 : fail(error, ENOMEM, "out of memory");
}

static bool is_in_chain(const struct scope_chain *chain, const struct scope *scope) {
    for (size_t i = 0; i < chain->count; i++)
        if (chain->scopes[i] == scope)
            return true;
    return false;
}

static int scope_chain_build(const Legacy__Program *message, const struct scope *scopes,
                             size_t block, struct scope_chain *chain, struct error *error) {
    chain->scopes[0] = &scopes[block];
    chain->count = 1;
    for (size_t at = 0; at < chain->count; at++) {
        ptrdiff_t index = chain->scopes[at] - scopes;
        const int32_t links[] = {message->blocks[index]->parent, message->blocks[index]->forward};
        for (size_t i = 0; i < COUNT_OF(links); i++) {
            if (links[i] >= 0 && (size_t)links[i] >= message->n_blocks)
                return fail(error, EINVAL,
                            "it is cut short or damaged: block %td refers to block %d, which is "
                            "missing",
                            index, links[i]);
            if (links[i] < 0 || is_in_chain(chain, &scopes[links[i]]))
                continue;
            if (chain->count == PROGRAM_NESTING_MAX)
                return fail(error, E2BIG, "its blocks are nested beyond the limit of %d",
                            PROGRAM_NESTING_MAX);
            chain->scopes[chain->count++] = &scopes[links[i]];
        }
    }
    return 0;
}

/* Finds a legacy program's variables by name, as Paddle does: in an op's own block, and then
 * breadth first through parent and forward blocks. NULL if no block of the chain declares it. */
static struct value *scope_chain_find(const struct scope_chain *chain, const char *name) {
    const struct named_value wanted = {name, NULL};
    for (size_t i = 0; i < chain->count; i++) {
        const struct scope *scope = chain->scopes[i];
        const struct named_value *found =
            bsearch(&wanted, scope->variables, scope->count, sizeof wanted, text_compare_leading);
        if (found)
            return found->value;
    }
    return NULL;
}

struct reader {
    const Legacy__Program *message;
    struct program *program;
    struct scope *scopes;
    bool *is_read;            /* for each block */
    struct value *undeclared; /* stands for a name that no block declares */
    struct buffer operands;
    struct error *error;
};

static void *allocate(void *program, size_t size) {
    return program_charge(program, size) ? malloc(size) : NULL;
}

static void release(void *program, void *memory) {
    (void)program;
    free(memory);
}

/* Returns the offset after the number, or 0 if the bytes end within it. */
static size_t read_length(const uint8_t *bytes, size_t size, size_t at, uint64_t *length) {
    *length = 0;
    for (unsigned shift = 0; at < size; shift += 7) {
        *length |= shift < 63 ? (uint64_t)(bytes[at] & 0x7F) << shift : 0;
        if (!(bytes[at++] & 0x80))
            return at;
    }
    return 0;
}

/* The first block's tag is also a newline, so JSON is told apart by what follows the length. */
bool legacy_has_signature(const uint8_t *bytes, size_t size) {
    uint64_t length;
    if (!size || bytes[0] != TAG_BLOCK)
        return false;
    size_t at = read_length(bytes, size, 1, &length);
    return !at || at == size || bytes[at] == TAG_BLOCK_INDEX;
}

/* protobuf-c does not say why it failed. A program's own fields all carry their length. */
static int explain_failure(const uint8_t *bytes, size_t size, struct error *error) {
    uint64_t length;
    for (size_t at = 0; at < size && (bytes[at] & WIRE_TYPE_BITS) == WIRE_LENGTH_PREFIXED;
         at += length) {
        at = read_length(bytes, size, at + 1, &length);
        if (!at)
            return fail(error, EINVAL, "it is cut short after %zu bytes", size);
        if (length > size - at)
            return fail(error, EINVAL, "it is cut short: it has %zu bytes of at least %" PRIu64,
                        size, at + length);
    }
    return fail(error, EINVAL, "it is damaged: it starts as a legacy program, but does not decode");
}

static int compare_slots(const void *a, const void *b) {
    return strcmp((*(Legacy__Slot *const *)a)->name, (*(Legacy__Slot *const *)b)->name);
}

static bool is_setting(const char *slot) {
    return text_is_among(slot, "ScaleTensor ValueTensor Min Max MinTensor MaxTensor Rtol Atol");
}

/* Paddle goes through slots in the order of their names, whatever their order in the file. */
static int read_slots(struct reader *reader, const struct scope_chain *chain, Legacy__Slot **slots,
                      size_t count, struct operands *operands) {
    if (count)
        qsort((void *)slots, count, sizeof(Legacy__Slot *), compare_slots);
    for (uint32_t position = 0; position < count; position++) {
        const char *slot = program_keep_slot(reader->program, slots[position]->name);
        if (!slot)
            return fail(reader->error, ENOMEM, "out of memory");
        for (size_t i = 0; i < slots[position]->n_variables; i++) {
            struct value *value = scope_chain_find(chain, slots[position]->variables[i]);
            const struct operand operand = {value ? value : reader->undeclared, slot, position,
                                            is_setting(slot)};
            buffer_append(&reader->operands, &operand, sizeof operand);
        }
    }
    return program_keep_operands(reader->program, &reader->operands, operands, reader->error);
}

static void read_attribute(const Legacy__Attribute *attribute, struct op *op) {
    const char *name = attribute->name;
    if (strcmp(name, "out_dtype") == 0)
        op->asks_for_fp32 = attribute->number == ELEMENT_FP32;
    else if (strcmp(name, "op_role") == 0 && paddle_role_phase(attribute->number) != PHASE_FORWARD)
        op->phase = paddle_role_phase(attribute->number);
}

static int read_block(struct reader *reader, size_t index, struct op *owner, int depth);

static int read_sub_block(struct reader *reader, int32_t index, struct op *owner, int depth) {
    if (index < 0 || (size_t)index >= reader->message->n_blocks)
        return fail(reader->error, EINVAL,
                    "it is cut short or damaged: a %s op runs block %d, which is missing",
                    owner->type->native, index);
    return read_block(reader, (size_t)index, owner, depth + 1);
}

static int read_op(struct reader *reader, const Legacy__Op *message, struct block *block,
                   const struct scope_chain *chain, int depth) {
    struct op *op;
    int result = program_add_op(reader->program, message->type, block, &op, reader->error);
    if (!result)
        result = read_slots(reader, chain, message->inputs, message->n_inputs, &op->inputs);
    if (!result)
        result = read_slots(reader, chain, message->outputs, message->n_outputs, &op->outputs);
    if (!result)
        op_claim_outputs(op);
    for (size_t i = 0; !result && i < message->n_attributes; i++) {
        const Legacy__Attribute *attribute = message->attributes[i];
        read_attribute(attribute, op);
        if (attribute->has_block)
            result = read_sub_block(reader, attribute->block, op, depth);
        for (size_t b = 0; !result && b < attribute->n_blocks; b++)
            result = read_sub_block(reader, attribute->blocks[b], op, depth);
    }
    return result;
}

/* Does nothing the second time, so a block counts once however many ops refer to it. */
static int read_block(struct reader *reader, size_t index, struct op *owner, int depth) {
    if (reader->is_read[index])
        return 0;
    reader->is_read[index] = true;
    if (depth == PROGRAM_NESTING_MAX)
        return fail(reader->error, E2BIG, "its blocks are nested beyond the limit of %d",
                    PROGRAM_NESTING_MAX);
    struct block *block = program_add_block(reader->program, index, owner);
    if (!block)
        return fail(reader->error, ENOMEM, "out of memory");
    const Legacy__Block *message = reader->message->blocks[index];
    struct scope_chain chain;
    int result = scope_chain_build(reader->message, reader->scopes, index, &chain, reader->error);
    for (size_t i = 0; !result && i < message->n_ops; i++) {
        ProtobufCAllocator allocator = {allocate, release, reader->program};
        size_t memory_before = reader->program->memory;
        Legacy__Op *op = legacy__op__unpack(&allocator, message->ops[i].len, message->ops[i].data);
        if (op) /* it is freed below */
            reader->program->memory = memory_before;
        result = op ? read_op(reader, op, block, &chain, depth)
                    : fail(reader->error, EINVAL,
                           "it is damaged: op %zu of block %zu does not decode", i, index);
        legacy__op__free_unpacked(op, &allocator);
    }
    return result;
}

static int read_message(const Legacy__Program *message, struct program *program,
                        struct error *error) {
    if (!message->n_blocks)
        return fail(error, EINVAL, "it is damaged: it has no block");
    int64_t version = message->n_version ? message->version[0]->number : 0;
    if (version >= 1000000)
        snprintf(program->version, sizeof program->version, "%" PRId64 ".%d.%d", version / 1000000,
                 (int)(version / 1000 % 1000), (int)(version % 1000));
    struct reader reader = {.message = message,
                            .program = program,
                            .is_read = program_allocate(program, message->n_blocks * sizeof(bool)),
                            .undeclared = program_add_value(program, -1),
                            .error = error};
    if (!reader.is_read || !reader.undeclared)
        return fail(error, ENOMEM, "out of memory");
    int result = scopes_read(message, program, &reader.scopes, error);
    for (size_t i = 0; !result && i < message->n_blocks; i++)
        result = read_block(&reader, i, NULL, 0);
    buffer_free(&reader.operands);
    return result;
}

int legacy_read(const uint8_t *bytes, size_t size, struct program *program, struct error *error) {
    program->is_legacy = true;
    errno = 0;
    ProtobufCAllocator allocator = {allocate, release, program};
    Legacy__Program *message = legacy__program__unpack(&allocator, size, bytes);
    if (!message)
        return errno == ENOMEM ? fail(error, ENOMEM, "out of memory")
                               : explain_failure(bytes, size, error);
    int result = read_message(message, program, error);
    legacy__program__free_unpacked(message, &allocator);
    return result;
}
