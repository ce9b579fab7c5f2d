/* Reads a legacy program: a ProgramDesc in protobuf. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/paddle/legacy_scopes.h"
#include "client/paddle/readers.h"
#include "common/text.h"

enum { TAG_BLOCK = 0x0A, TAG_BLOCK_INDEX = 0x08, WIRE_TYPE_BITS = 7, WIRE_LENGTH_PREFIXED = 2 };
enum { ROLE_BACKWARD = 0x1, ROLE_OPTIMIZE = 0x2, ROLE_LEARNING_RATE = 0x10, ELEMENT_FP32 = 5 };

struct reader {
    const Legacy__Program *message;
    struct program *program;
    struct scope *scopes;
    bool *is_read;            /* for each block */
    struct value *undeclared; /* stands for a name that no block declares */
    struct buffer operands;
    struct error *error;
};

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
    static const char slots[] = "ScaleTensor ValueTensor Min Max MinTensor MaxTensor Rtol Atol";
    return text_in_list(slot, strlen(slot), slots);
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
    else if (strcmp(name, "op_role") == 0 &&
             attribute->number & (ROLE_OPTIMIZE | ROLE_LEARNING_RATE))
        op->phase = PHASE_OPTIMIZER;
    else if (strcmp(name, "op_role") == 0 && attribute->number & ROLE_BACKWARD)
        op->phase = PHASE_BACKWARD;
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
        Legacy__Op *op = legacy__op__unpack(NULL, message->ops[i].len, message->ops[i].data);
        result = op ? read_op(reader, op, block, &chain, depth)
                    : fail(reader->error, EINVAL,
                           "it is damaged: op %zu of block %zu does not decode", i, index);
        legacy__op__free_unpacked(op, NULL);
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
    Legacy__Program *message = legacy__program__unpack(NULL, size, bytes);
    if (!message)
        return errno == ENOMEM ? fail(error, ENOMEM, "out of memory")
                               : explain_failure(bytes, size, error);
    int result = read_message(message, program, error);
    legacy__program__free_unpacked(message, NULL);
    return result;
}
