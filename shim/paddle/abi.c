#include "shim/paddle/abi.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/libraries.h"

struct paddle_abi paddle_abi;

static bool bind_symbol(void *place, const char *library_path, const char *symbol) {
    return library_bind(place, library_symbol(library_path, symbol));
}

static void bind_optional(const char *path) {
#define AMP_OPERATORS(name) "_ZN6paddle10imperative12AmpOperators" name
    static const char *const lists[AMP_LIST_COUNT] = {
        AMP_OPERATORS("18GetMutableAllowOpsB5cxx11Ev"),
        AMP_OPERATORS("18GetMutableBlockOpsB5cxx11Ev"),
        AMP_OPERATORS("28GetMutableUnsupportedFp16OpsB5cxx11Ev"),
        AMP_OPERATORS("28GetMutableUnsupportedBf16OpsB5cxx11Ev"),
    };
    paddle_abi.has_amp_lists =
        bind_symbol((void *)&paddle_abi.amp_operators, path, AMP_OPERATORS("8InstanceEv"));
    for (size_t i = 0; i < AMP_LIST_COUNT; i++)
        paddle_abi.has_amp_lists &= bind_symbol((void *)&paddle_abi.amp_lists[i], path, lists[i]);
    paddle_abi.knows_values =
        bind_symbol((void *)&paddle_abi.place, path, "_ZNK3phi11DenseTensor5placeEv") &&
        bind_symbol((void *)&paddle_abi.memory_size, path,
                    "_ZNK3phi11DenseTensor11memory_sizeEv") &&
        bind_symbol((void *)&paddle_abi.data, path, "_ZNK3phi11DenseTensor4dataEv");
    bind_symbol((void *)&paddle_abi.operator_of, path,
                "_ZNK6paddle9framework11Instruction6OpBaseEv");
    bind_symbol((void *)&paddle_abi.custom_place, path, "_ZNK3phi13CustomContext8GetPlaceEv");
    bind_symbol((void *)&paddle_abi.kernel_factory, path, "_ZN3phi13KernelFactory8InstanceEv");
    bind_symbol((void *)&paddle_abi.select, path, SYMBOL_SELECT);
}

int paddle_abi_bind(const char *library_path, const char **ops_path, struct error *error) {
    const struct {
        const char *symbol;
        void *place;
        const char *older_symbol;
    } wanted[] = {
        {SYMBOL_FLAG, (void *)&paddle_abi.flag, NULL},
        {SYMBOL_COUNTER, (void *)&paddle_abi.count, NULL},
        {"_ZN3phi18TransToFluidOpNameE" STRING_REF, (void *)&paddle_abi.legacy_name, NULL},
        {"_ZNK6paddle10imperative8AmpAttrs11GetAmpLevelEv", (void *)&paddle_abi.amp_level,
         "_ZNK6paddle10imperative6Tracer11GetAmpLevelEv"},
        {"_ZTVN3phi11DenseTensorE", (void *)&paddle_abi.dense_tensor_methods, NULL},
        {"_ZNK3phi11DenseTensor4dimsEv", (void *)&paddle_abi.dims, NULL},
        {"_ZNK3phi11DenseTensor5dtypeEv", (void *)&paddle_abi.dtype, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (!bind_symbol(wanted[i].place, library_path, wanted[i].symbol) &&
            !(wanted[i].older_symbol &&
              bind_symbol(wanted[i].place, library_path, wanted[i].older_symbol)))
            return fail(error, ENOENT, "it lacks the symbol %s", wanted[i].symbol);
    bind_optional(library_path);
    /* An object points past its table's offset and type. */
    paddle_abi.dense_tensor_methods = (const void *const *)paddle_abi.dense_tensor_methods + 2;
    *ops_path = library_containing(library_symbol(library_path, SYMBOL_COUNTER));
    return *ops_path ? 0 : fail(error, ENOTSUP, "its ops are in no library");
}

/* phi::DataType. */
static const struct {
    uint8_t dtype, size;
} data_types[] = {
    {DTYPE_OTHER, 0}, {DTYPE_INT, 1},  {DTYPE_INT, 1},   {DTYPE_INT, 1},    {DTYPE_INT, 2},
    {DTYPE_INT, 2},   {DTYPE_INT, 4},  {DTYPE_INT, 4},   {DTYPE_INT, 8},    {DTYPE_INT, 8},
    {DTYPE_FP32, 4},  {DTYPE_FP64, 8}, {DTYPE_OTHER, 8}, {DTYPE_OTHER, 16}, {DTYPE_OTHER, 0},
    {DTYPE_FP16, 2},  {DTYPE_BF16, 2}, {DTYPE_FP8, 1},   {DTYPE_FP8, 1},
};

static size_t known_type(int32_t code) {
    return (uint32_t)code < COUNT_OF(data_types) ? (size_t)code : 0;
}

enum dtype paddle_dtype(int32_t code) {
    return data_types[known_type(code)].dtype;
}

const char *paddle_amp_level_name(int32_t level) {
    static const char *const names[] = {
        [PADDLE_LEVEL_O1] = "O1", [PADDLE_LEVEL_O2] = "O2", [PADDLE_LEVEL_OD] = "OD"};
    return (uint32_t)level < COUNT_OF(names) ? names[level] : NULL;
}

/* A context's class is named in the type information, which lies just before its methods. */
uint8_t paddle_backend_of_context(const void *context) {
    const char *const *const *methods =
        context ? *(const char *const *const *const *)context : NULL;
    const char *class_name = methods && methods[-1] ? methods[-1][1] : "";
    if (strcmp(class_name, "N3phi10GPUContextE") == 0)
        return PADDLE_BACKEND_GPU;
    if (strcmp(class_name, "N3phi10XPUContextE") == 0)
        return PADDLE_BACKEND_XPU;
    if (paddle_abi.custom_place && strcmp(class_name, "N3phi13CustomContextE") == 0)
        return (uint8_t)(PADDLE_BACKEND_LAST + paddle_abi.custom_place(context)->type_id);
    return PADDLE_BACKEND_CPU;
}

/* phi::AllocationType. */
enum { KIND_CPU = 1, KIND_GPU = 2, KIND_XPU = 4, KIND_CUSTOM = 9 };

struct paddle_kernel_key paddle_key_of_kernel_type(const void *kernel_type) {
    /* From the numbers of VarType to those of phi::DataType. */
    static const uint8_t dtypes[] = {1,         5,         7,         9,        15,
                                     10,        11,        [20] = 2,  [21] = 3, [22] = 16,
                                     [23] = 12, [24] = 13, [32] = 17, [33] = 18};
    const struct {
        const void *methods;
        uint32_t var_type;
        int32_t layout;
        struct paddle_place place;
    } *type = kernel_type;
    const int kind = type->place.kind;
    const size_t backend = kind == KIND_GPU      ? PADDLE_BACKEND_GPU
                           : kind == KIND_XPU    ? PADDLE_BACKEND_XPU
                           : kind == KIND_CUSTOM ? PADDLE_BACKEND_LAST + type->place.type_id
                                                 : PADDLE_BACKEND_CPU;
    return (struct paddle_kernel_key){(uint8_t)backend, type->layout,
                                      type->var_type < COUNT_OF(dtypes) ? dtypes[type->var_type]
                                                                        : 0};
}

/* A legacy value is a union. A PIR one points to one of these, which nothing frees. */
struct pir_text {
    const void *kind;
    union {
        const char *data;
        char short_data[sizeof(char *)];
    };
    size_t length;
};

struct pir_list {
    const void *kind;
    const struct pir_text *const *items;
    size_t count;
};

static const void *find_attribute(struct paddle_attributes attributes, const char *name) {
    if (attributes.map->most_per_bucket != 1) /* it is no such map */
        return NULL;
    for (const struct paddle_name_node *node = attributes.map->first; node; node = node->next) {
        /* A legacy value is aligned to 16 bytes, and so is its name. */
        const struct paddle_string *key =
            attributes.is_legacy ? (const void *)((const char *)node + 16) : &node->name;
        if (strcmp(key->data, name) == 0)
            return attributes.is_legacy ? (const void *)(key + 1) : *(const void *const *)(key + 1);
    }
    return NULL;
}

static struct paddle_text text_of(const void *value, bool is_legacy) {
    const struct paddle_string *string = value;
    const struct pir_text *text = value;
    if (!value)
        return (struct paddle_text){"", 0};
    if (is_legacy)
        return (struct paddle_text){string->data, string->length};
    return (struct paddle_text){
        text->length > sizeof text->short_data ? text->data : text->short_data, text->length};
}

struct paddle_text paddle_text_attribute(struct paddle_attributes attributes, const char *name) {
    return text_of(find_attribute(attributes, name), attributes.is_legacy);
}

int32_t paddle_legacy_number_attribute(struct paddle_attributes attributes, const char *name) {
    const int32_t *number = attributes.is_legacy ? find_attribute(attributes, name) : NULL;
    return number ? *number : 0;
}

const struct paddle_kernel_key *paddle_kernel_attribute(struct paddle_attributes attributes) {
    const struct {
        const void *kind;
        struct paddle_kernel_key key;
    } *value = find_attribute(attributes, "kernel_key");
    return value ? &value->key : NULL;
}

void paddle_visit_list_attribute(struct paddle_attributes attributes, const char *name,
                                 void (*visit)(void *context, struct paddle_text text),
                                 void *context) {
    const void *value = find_attribute(attributes, name);
    const struct paddle_string_vector *strings = value;
    const struct pir_list *list = value;
    if (value && attributes.is_legacy)
        for (const struct paddle_string *each = strings->end; each != strings->begin; each--)
            visit(context, text_of(each - 1, true));
    else if (value)
        for (size_t i = list->count; i > 0; i--)
            visit(context, text_of(list->items[i - 1], false));
}

/* phi::Backend. */
static const char *const backends[PADDLE_BACKEND_LAST + 1] = {
    "cpu", "cpu", "cpu", "gpu", "gpu", "xpu", "ipu", "xpu", "custom", "custom"};

static struct {
    atomic_bool claimed, named;
    char name[32];
} custom_devices[16];

const char *paddle_device_name(uint8_t backend) {
    if (backend < COUNT_OF(backends))
        return backends[backend];
    size_t id = backend - PADDLE_BACKEND_LAST;
    return id < COUNT_OF(custom_devices) && custom_devices[id].named ? custom_devices[id].name
                                                                     : "custom";
}

void paddle_device_learn(size_t type_id, const struct paddle_string *name) {
    if (type_id >= COUNT_OF(custom_devices) || !is_first_time(&custom_devices[type_id].claimed))
        return;
    utf8_copy(custom_devices[type_id].name, sizeof custom_devices[type_id].name, name->data);
    custom_devices[type_id].named = true;
}

struct paddle_tensor_facts paddle_read_tensor(const struct paddle_tensor *tensor,
                                              struct paddle_shape *shape) {
    shape->present = tensor != NULL;
    shape->rank = -1;
    if (RARELY(!tensor) || RARELY(*(const void *const *)tensor != paddle_abi.dense_tensor_methods))
        return (struct paddle_tensor_facts){DTYPE_OTHER, tensor ? -1 : 0};
    const struct paddle_ddim *ddim = paddle_abi.dims(tensor);
    shape->rank = ddim->rank;
    memcpy(shape->dims, ddim->dims, sizeof shape->dims);
    size_t type = known_type(paddle_abi.dtype(tensor));
    int64_t size = paddle_shape_size(shape), bytes;
    if (size < 0 || !data_types[type].size ||
        __builtin_mul_overflow(size, data_types[type].size, &bytes))
        bytes = -1;
    return (struct paddle_tensor_facts){data_types[type].dtype, bytes};
}

const void *paddle_host_data(const struct paddle_tensor *tensor, int64_t bytes) {
    if (!paddle_abi.knows_values || bytes <= 0 || paddle_abi.memory_size(tensor) < (size_t)bytes)
        return NULL;
    const struct paddle_place *place = paddle_abi.place(tensor);
    return place->kind == KIND_CPU ? paddle_abi.data(tensor) : NULL;
}

bool paddle_is_parameter(const void *tensor) {
    const struct {
        void *shared_tensor[2];
        const struct {
            void *methods, *gradient[2], *node[2];
            size_t slot, rank;
            int32_t stops_gradient;
            uint8_t is_persistable;
        } *autograd;
    } *held = tensor;
    return held->autograd && held->autograd->is_persistable == 1;
}

/* A list keeps its first items inside itself, and moves them all out when it needs more room. */
static bool list_is_readable(const struct paddle_tensor_list *list) {
    if (list->items == list->inline_items)
        return list->count <= list->capacity && list->capacity == COUNT_OF(list->inline_items);
    return list->count > COUNT_OF(list->inline_items) && list->count <= list->capacity &&
           list->capacity <= 4 * list->count && list->capacity < 1 << 24;
}

bool paddle_context_is_readable(const struct paddle_kernel_context *context) {
    return list_is_readable(&context->inputs) && list_is_readable(&context->outputs);
}
