#include "shim/torch/model_memory.h"

#include "common/base/buffer.h"
#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/recorder.h"
#include "shim/sites/address_table.h"
#include "shim/sites/frames.h"
#include "shim/sites/modules.h"
#include "shim/sites/samples.h"
#include "shim/torch/abi.h"

enum { DEPTH_MAX = 32, OBJECTS_MAX = 1 << 20, EARLY_PRODUCTS = 64 };

static PER_BLOCK atomic_bool has_found_model;

struct census {
    const py_object *tensor_type, *optimizer_type;
    struct address_table seen;
    uint64_t bytes[MEMORY_HOLDER_COUNT][DTYPE_COUNT], total;
};

static bool is_first_sight(struct census *census, const py_object *object) {
    return census->seen.count < OBJECTS_MAX &&
           !address_table_find(&census->seen, (uintptr_t)object) &&
           address_table_add(&census->seen, (uintptr_t)object);
}

static bool is_a(const py_object *object, const py_object *type) {
    return object && type && python.is_subtype(python_type_of(object), type);
}

static const struct torch_tensor *tensor_in(const void *tensor_impl) {
    return tensor_impl ? abi_defined_tensor(tensor_impl) : NULL;
}

static void add_elements(struct census *census, enum memory_holder holder,
                         const struct torch_tensor *tensor, uint64_t elements) {
    if (!tensor || (tensor->keys & (abi.shapeless_keys | abi.fake_keys)) ||
        tensor->device_type == TORCH_DEVICE_META)
        return;
    const struct torch_scalar_type type = torch_scalar_type(tensor->scalar_type);
    census->bytes[holder][type.dtype] += elements * type.size;
    census->total += elements * type.size;
}

/* A subclass may only wrap the tensors that hold its data: a DTensor its shard, and a quantized one
 * its numbers and scales. Returns the elements of the largest. */
// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static uint64_t add_tensor(struct census *census, enum memory_holder holder, py_object *object,
                           unsigned depth) {
    if (!is_a(object, census->tensor_type) || depth > DEPTH_MAX || !is_first_sight(census, object))
        return 0;
    py_object *address = python_plain_attribute(object, "_cdata"), *key, *inner;
    const void *impl = address ? python.as_address(address) : NULL;
    python.release(address);
    const struct torch_tensor *tensor = tensor_in(impl);
    if (!tensor)
        return 0;
    const bool holds_data = abi_storage(tensor) && abi_storage_data(tensor);
    uint64_t elements = holds_data ? (uint64_t)tensor->numel : 0;
    add_elements(census, holder, tensor, elements);
    if (!holds_data && (tensor->keys & abi.unwrapping_keys) && !(tensor->keys & abi.fake_keys)) {
        inner = python_plain_attribute(object, "_local_tensor");
        elements = add_tensor(census, holder, inner, depth + 1);
        python.release(inner);
        py_object *dict = python_own_dict(object);
        for (ssize_t at = 0; dict && python.dict_next(dict, &at, &key, &inner);) {
            const uint64_t own = add_tensor(census, holder, inner, depth + 1);
            elements = own > elements ? own : elements;
        }
    }
    if (holder == MEMORY_WEIGHTS && !depth)
        add_elements(census, MEMORY_GRADIENTS, tensor_in(*abi.gradient_of(impl)), elements);
    return elements;
}

static void add_tensors_in(struct census *census, enum memory_holder holder, py_object *dict) {
    py_object *key, *value;
    for (ssize_t at = 0; python_is_dict(dict) && python.dict_next(dict, &at, &key, &value);)
        add_tensor(census, holder, value, 0);
}

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static void add_module(struct census *census, py_object *module, unsigned depth) {
    if (!modules_is_one(module) || depth > DEPTH_MAX || !is_first_sight(census, module))
        return;
    add_tensors_in(census, MEMORY_WEIGHTS, python_own_attribute(module, "_parameters"));
    py_object *children = python_own_attribute(module, "_modules"), *key, *child;
    for (ssize_t at = 0; python_is_dict(children) && python.dict_next(children, &at, &key, &child);)
        add_module(census, child, depth + 1);
}

static void add_optimizer(struct census *census, py_object *optimizer) {
    py_object *groups = python_own_attribute(optimizer, "param_groups"), *group, *key, *value;
    for (ssize_t i = 0; (group = python_list_item(groups, i)); i++) {
        py_object *weights = python_dict_get(group, "params");
        for (ssize_t j = 0; (value = python_list_item(weights, j)); j++)
            add_tensor(census, MEMORY_WEIGHTS, value, 0);
    }
    py_object *state = python_own_attribute(optimizer, "state");
    for (ssize_t at = 0; python_is_dict(state) && python.dict_next(state, &at, &key, &value);)
        add_tensors_in(census, MEMORY_OPTIMIZER, value);
}

static void add_value(void *context, const char *name, py_object *value) {
    (void)name;
    struct census *census = context;
    if (is_a(value, census->optimizer_type) && is_first_sight(census, value))
        add_optimizer(census, value);
    else
        add_module(census, value, 0);
}

static void note_census(const struct census *census) {
    SCOPED(buffer) text = {0};
    for (size_t holder = 0; holder < MEMORY_HOLDER_COUNT; holder++)
        for (size_t dtype = 0; dtype < DTYPE_COUNT; dtype++)
            if (census->bytes[holder][dtype])
                buffer_printf(&text, "%s %s %llu\n", memory_holder_names[holder],
                              dtype_names[dtype], (unsigned long long)census->bytes[holder][dtype]);
    if (!text.failed)
        recorder_note(NOTE_MEMORY, buffer_text(&text));
}

/* Under the samples' lock. With __torch_function__ on, a subclass or a mode would hear of `_cdata`.
 */
static void measure(void *unused, const struct cause *place) {
    (void)unused, (void)place;
    static PER_JOURNAL uint64_t largest;
    if (python_state() != PYTHON_RUNNING)
        return;
    struct python_pause pause;
    python_enter(&pause);
    const int function_state = abi.torch_function_state();
    abi.set_torch_function_state(TORCH_FUNCTION_ALL_DISABLED);
    struct census census = {
        python_own_attribute(python_imported("torch._tensor"), "Tensor"),
        python_own_attribute(python_imported("torch.optim.optimizer"), "Optimizer"),
        .seen = {.limit = 2 * (size_t)OBJECTS_MAX}};
    frames_visit_values(true, add_value, &census);
    address_table_clear(&census.seen);
    abi.set_torch_function_state(function_state);
    python_leave(&pause);
    if (census.total > largest) {
        largest = census.total;
        has_found_model = true;
        note_census(&census);
    }
}

void model_memory_measure(void) {
    static const struct row_key no_op = {"", "", .device = ""};
    if (abi.gradient_of && abi.torch_function_state && abi.set_torch_function_state &&
        abi.knows_storage)
        samples_ask_place(&no_op, 0, measure, NULL);
}

void model_memory_saw_product(void) {
    static PER_BLOCK _Atomic uint64_t products;
    if (has_found_model)
        return;
    const uint64_t count = ++products;
    if (count <= EARLY_PRODUCTS || !(count & (count - 1)))
        model_memory_measure();
}
