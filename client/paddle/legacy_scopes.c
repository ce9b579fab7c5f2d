#include "client/paddle/legacy_scopes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
    switch (type ? type->kind : -1) {
    case KIND_DENSE:
        return FIRST(dense, tensor);
    case KIND_ARRAY:
        return FIRST(array, tensor);
    case KIND_SELECTED_ROWS:
        return FIRST(type, selected_rows);
    case KIND_STRINGS:
        return FIRST(type, strings);
    case KIND_VOCABULARY:
        return FIRST(type, vocabulary);
    case KIND_SPARSE_COO:
        return FIRST(type, sparse_coo);
    case KIND_SPARSE_CSR:
        return FIRST(type, sparse_csr);
    default:
        return NULL;
    }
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

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct named_value *)a)->name, ((const struct named_value *)b)->name);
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
    qsort(scope->variables, scope->count, sizeof *scope->variables, compare_names);
    return true;
}

int scopes_read(const Legacy__Program *message, struct program *program, struct scope **scopes,
                struct error *error) {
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

int scope_chain_build(const Legacy__Program *message, const struct scope *scopes, size_t block,
                      struct scope_chain *chain, struct error *error) {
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

struct value *scope_chain_find(const struct scope_chain *chain, const char *name) {
    const struct named_value wanted = {name, NULL};
    for (size_t i = 0; i < chain->count; i++) {
        const struct scope *scope = chain->scopes[i];
        const struct named_value *found =
            bsearch(&wanted, scope->variables, scope->count, sizeof wanted, compare_names);
        if (found)
            return found->value;
    }
    return NULL;
}
