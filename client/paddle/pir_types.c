#include "client/paddle/pir_types.h"

#include <string.h>

#include "common/document/read.h"
#include "common/text.h"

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
    name = dot ? dot + 1 : name;
    return text_in_list(name, strlen(name), names);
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

bool pir_type_read(const cJSON *type, struct program *program, struct value_list *values) {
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
