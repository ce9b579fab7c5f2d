#include "client/paddle/program.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/rules/paddle_names.h"

bool program_charge(struct program *program, size_t size) {
    enum { MALLOC_OVERHEAD = 24 };
    program->memory += size + MALLOC_OVERHEAD;
    return !program->memory_max || program->memory <= program->memory_max;
}

void *program_allocate(struct program *program, size_t size) {
    void **entry =
        program_charge(program, size) ? buffer_extend(&program->allocations, sizeof *entry) : NULL;
    if (entry)
        *entry = calloc(1, size ? size : 1);
    return entry ? *entry : NULL;
}

static void *keep_bytes(struct program *program, const void *bytes, size_t size) {
    void *copy = program_allocate(program, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

static const char *keep_text(struct program *program, const char *text) {
    return keep_bytes(program, text, strlen(text) + 1);
}

struct value *program_add_value(struct program *program, int rank) {
    struct value *value = program_allocate(program, sizeof *value);
    if (value) {
        value->shape.present = true;
        value->shape.rank = rank > PADDLE_RANK_MAX ? -1 : rank;
        value->needed_in = PHASE_COUNT;
    }
    return value;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(a, b);
}

const char *program_keep_slot(struct program *program, const char *slot) {
    const char **found = tfind(slot, &program->slots, compare_texts);
    const char *copy = found ? NULL : keep_text(program, slot);
    if (copy)
        found = tsearch(copy, &program->slots, compare_texts);
    return found ? *found : NULL;
}

static const struct op_type *find_or_add_type(struct program *program, const char *native) {
    struct op_type **found =
        tfind(&(struct op_type){.native = native}, &program->types, text_compare_leading);
    if (found)
        return *found;
    char name[ROW_NAME_MAX + 1];
    (program->is_legacy ? paddle_name_from_legacy : paddle_name_from_api)(native, name);
    const struct op_type type = {keep_text(program, native), keep_text(program, name),
                                 paddle_op_class(name),      paddle_op_phase(name),
                                 paddle_formula_of(name),    program->type_count++};
    const struct op_type *kept = keep_bytes(program, &type, sizeof type);
    bool ok =
        type.native && type.name && kept && tsearch(kept, &program->types, text_compare_leading);
    return ok ? kept : NULL;
}

struct block *program_add_block(struct program *program, size_t index, struct op *owner) {
    struct block *block = program_allocate(program, sizeof *block);
    if (!block)
        return NULL;
    *block = (struct block){.index = index, .owner = owner};
    program->block_count++;
    if (owner && !owner->first_sub_block)
        owner->first_sub_block = block;
    return block;
}

int program_add_op(struct program *program, const char *native, struct block *block, struct op **op,
                   struct error *error) {
    if (!utf8_is_valid(native))
        return fail(error, EINVAL, "it is damaged: the name of an op of block %zu is not UTF-8",
                    block->index);
    if (strlen(native) > ROW_NAME_MAX)
        return fail(error, EINVAL, "an op's name is %zu bytes long; the limit is %d",
                    strlen(native), ROW_NAME_MAX);
    const struct op_type *type = find_or_add_type(program, native);
    if (type && !*type->name)
        return fail(error, EINVAL, "it is damaged: an op of block %zu has no name", block->index);
    *op = program_allocate(program, sizeof **op);
    if (type && *op) {
        **op = (struct op){
            .index = program_op_count(program), .type = type, .block = block, .phase = type->phase};
        buffer_append(&program->ops, op, sizeof(struct op *));
    }
    return type && *op && !program->ops.failed ? 0 : fail(error, ENOMEM, "out of memory");
}

int program_keep_operands(struct program *program, struct buffer *collected,
                          struct operands *operands, struct error *error) {
    size_t count = collected->size / sizeof(struct operand);
    program->operand_count += count;
    if (program->operand_count > PROGRAM_OPERANDS_MAX)
        return fail(error, E2BIG, "its ops have more than %d operands, which is the limit",
                    PROGRAM_OPERANDS_MAX);
    struct operand *items = count ? keep_bytes(program, collected->data, collected->size) : NULL;
    if (collected->failed || (count && !items))
        return fail(error, ENOMEM, "out of memory");
    *operands = (struct operands){items, count};
    buffer_clear(collected);
    return 0;
}

void op_claim_outputs(struct op *op) {
    FOR_EACH(output, op->outputs)
        output->value->maker = op;
}

static void leave(void *owned_elsewhere) {
    (void)owned_elsewhere;
}

void program_forget_tree(void *tree) {
    tdestroy(tree, leave);
}

void program_free(struct program *program) {
    program_forget_tree(program->types);
    program_forget_tree(program->slots);
    BUFFER_EACH(void *, memory, program->allocations)
        free(*memory);
    buffer_free(&program->allocations);
    buffer_free(&program->ops);
    *program = (struct program){0};
}

bool op_is(const struct op *op, const char *names) {
    return text_is_among(op->type->name, names);
}

bool operand_is(const struct operand *operand, const char *slot, uint32_t position) {
    return operand->slot ? strcmp(operand->slot, slot) == 0 : operand->position == position;
}

struct value *operands_find(struct operands operands, const char *slot, uint32_t position) {
    FOR_EACH(operand, operands)
        if (operand_is(operand, slot, position))
            return operand->value;
    return NULL;
}
