/* Measures and checks the layouts in abi.h, by watching a few ops of our own.
 *
 * The tensors are on the meta device, so no kernel runs and nothing is set up early: no thread
 * pool, no random generator, no cached environment variable. Only PyTorch's C functions are called,
 * because they catch their exceptions. */
#include "shim/torch/abi.h"

#include <errno.h>

#include "shim/torch/abi_calls.h"

/* A handle from PyTorch's C interface points at an at::Tensor, which is one TensorImpl pointer. */
typedef const void **tensor_handle;

static struct {
    int (*empty_strided)(int64_t dim, const int64_t *sizes, const int64_t *strides,
                         int32_t scalar_type, int32_t device_type, int32_t device_index,
                         tensor_handle *result);
    int (*multiply)(tensor_handle tensor, double scalar, tensor_handle *result);
    int (*delete_tensor)(tensor_handle);
} api;

static const int64_t sizes[] = {3, 5, 7, 2, 4, 6}, strides[] = {1680, 336, 48, 24, 6, 1};

/* What the callbacks have confirmed so far. */
static struct {
    int starts, ends;
    bool inputs, arguments, op_name, python_scalar;
} seen;

/* RecordFunction::inputs() is inline. The field is a count after a pointer into the caller's stack
 * frame, which also holds the record. */
static bool find_inputs(const struct torch_record *record) {
    enum { FIRST = 96, LAST = 280, FRAME_SIZE = 4096 };
    size_t count = abi.record_input_count(record);
    for (abi.inputs_offset = FIRST; abi.inputs_offset <= LAST; abi.inputs_offset += 8) {
        struct torch_values inputs = abi_inputs(record);
        uintptr_t items = (uintptr_t)inputs.items, own = (uintptr_t)record;
        if (inputs.count == count && items > (uintptr_t)__builtin_frame_address(0) &&
            items < own + FRAME_SIZE && (items < own || items > own + LAST))
            return true;
    }
    return false;
}

/* empty_strided(int[] size, int[] stride, dtype, layout, device, pin_memory) shows us the tags. */
static bool find_tags(struct torch_values inputs) {
    if (inputs.count != 6 || inputs.items[0].tag != inputs.items[1].tag ||
        inputs.items[2].as.integer != TORCH_BFLOAT16 ||
        inputs.items[4].as.device_type != TORCH_DEVICE_META)
        return false;
    abi.list_tag = inputs.items[0].tag;
    abi.int_tag = inputs.items[2].tag;
    abi.device_tag = inputs.items[4].tag;
    if (abi.int_tag <= TORCH_TAG_TENSOR || abi.list_tag <= abi.int_tag ||
        abi.device_tag <= abi.list_tag)
        return false;
    struct torch_values list = abi_list(&inputs.items[0]);
    return list.count == 3 && abi_int(abi_at(list, 0), 0) == sizes[0] &&
           abi_int(abi_at(list, 2), 0) == sizes[2];
}

/* Tells the two std::string layouts apart. The copy that this makes, a few bytes, is not freed. */
static bool find_string_layout(const struct torch_record *record, const char *expected) {
    union {
        const char *text;
        size_t words[16];
        uint8_t bytes[128];
    } name = {.bytes = {0}};
    CALL_FOR_OBJECT(abi.record_operator_name, &name, record);
    bool current = name.words[1] == strlen(expected) && name.bytes[64] == 1;
    abi.old_strings = !current && name.bytes[16] == 1;
    return (current || abi.old_strings) && strcmp(name.text, expected) == 0;
}

static bool check_python_scalar(const struct torch_record *record) {
    char overload[16];
    struct torch_op_kernels kernels;
    const struct torch_tensor *tensor = abi_tensor(abi_at(abi_inputs(record), 0));
    const struct torch_tensor *scalar = abi_tensor(abi_at(abi_inputs(record), 1));
    return tensor && scalar && !abi_is_python_scalar(tensor) && abi_is_python_scalar(scalar) &&
           scalar->dim == 0 && scalar->scalar_type == TORCH_FLOAT64 &&
           scalar->device_type == TORCH_DEVICE_CPU && (scalar->keys & abi.autocast_keys) &&
           abi_describe_op(record, overload, sizeof overload, &kernels) == 0 &&
           strcmp(overload, "Tensor") == 0 && !kernels.decomposes_on;
}

STATIC_OBJECT_HOOK(on_start, object_place result, const struct torch_record *record) {
    const char *name = abi.record_name(record);
    if (seen.starts++ == 0 && strcmp(name, "aten::empty_strided") == 0) {
        seen.inputs = find_inputs(record);
        seen.arguments = seen.inputs && find_tags(abi_inputs(record));
        seen.op_name = find_string_layout(record, name);
    } else if (abi.tensor_offset && !seen.python_scalar && strcmp(name, "aten::mul") == 0) {
        seen.python_scalar = check_python_scalar(record);
    }
    return abi_no_context(result);
}

/* The outputs are a std::vector, right after the inputs or after a map of keyword arguments. */
static void find_outputs(const struct torch_record *record) {
    static const size_t distances[] = {16, 72};
    for (size_t i = 0; i < COUNT_OF(distances) && !abi.outputs_offset; i++) {
        uintptr_t words[4];
        memcpy(words, (const char *)record + abi.inputs_offset + distances[i], sizeof words);
        if (words[0] && words[1] - words[0] == sizeof(struct torch_value) && words[2] >= words[1] &&
            words[3] == 0)
            abi.outputs_offset = abi.inputs_offset + distances[i];
    }
    int64_t number = abi_node_number(record);
    abi.knows_nodes = abi.outputs_offset && abi.knows_observers &&
                      (number == -1 || (uint64_t)number == abi.next_node_number());
}

static void on_end(const struct torch_record *record, void *context) {
    (void)context;
    if (seen.ends++ == 0 && seen.starts == 1 && seen.inputs)
        find_outputs(record);
}

static bool tensor_matches(tensor_handle handle, size_t offset, size_t dim, int scalar_type) {
    const struct torch_tensor *tensor = (const void *)((const char *)*handle + offset);
    int64_t numel = 1;
    for (size_t i = 0; i < dim; i++)
        numel *= sizes[i];
    /* The sizes come last: they may be behind a pointer, which only the rest can vouch for. */
    return tensor->dim == dim && tensor->numel == numel && tensor->scalar_type == scalar_type &&
           tensor->device_type == TORCH_DEVICE_META && tensor->has_device == 1 &&
           (tensor->keys & abi.dense_keys) &&
           !(tensor->keys & (abi.shapeless_keys | abi.unwrapping_keys | abi.fake_keys)) &&
           memcmp(abi_sizes(tensor), sizes, dim * sizeof *sizes) == 0;
}

static bool find_tensor_layout(tensor_handle small, tensor_handle large) {
    for (size_t offset = 32; offset <= 128; offset += 8) {
        if (tensor_matches(small, offset, 3, TORCH_BFLOAT16) &&
            tensor_matches(large, offset, COUNT_OF(sizes), TORCH_FLOAT16)) {
            abi.tensor_offset = offset;
            return true;
        }
    }
    return false;
}

/* A tensor on the meta device has a storage with no data. */
static bool has_empty_storage(tensor_handle handle) {
    const struct torch_tensor *tensor = abi_tensor_in(*handle);
    return abi_is_mapped(abi_storage(tensor)) && !abi_storage_data(tensor);
}

static bool has_storage_size(tensor_handle handle) {
    int64_t elements = 1;
    for (size_t i = 0; i < 3; i++)
        elements += (sizes[i] - 1) * strides[i];
    return abi_storage_size(abi_tensor_in(*handle)) ==
           (size_t)elements * torch_scalar_type(TORCH_BFLOAT16).size;
}

/* Returns the first assumption that does not hold, or NULL. The caller deletes the tensors. */
static const char *run_ops(tensor_handle tensors[3]) {
    if (api.empty_strided(3, sizes, strides, TORCH_BFLOAT16, TORCH_DEVICE_META, 0, &tensors[0]) ||
        api.empty_strided(COUNT_OF(sizes), sizes, strides, TORCH_FLOAT16, TORCH_DEVICE_META, 0,
                          &tensors[1]))
        return "a tensor on the meta device can be made";
    if (!seen.starts || seen.starts != seen.ends)
        return "observers are called before and after each op";
    if (!seen.inputs)
        return "a RecordFunction holds its inputs";
    if (!seen.arguments)
        return "the layout of IValue and of lists is known";
    if (!seen.op_name)
        return "the layout of OperatorName is known";
    if (!find_tensor_layout(tensors[0], tensors[1]))
        return "the layout of TensorImpl is known";
    abi.knows_storage = has_empty_storage(tensors[0]);
    abi.knows_values = abi.knows_storage && abi.outputs_offset && has_storage_size(tensors[0]);
    if (api.multiply(tensors[0], 2.0, &tensors[2]) || !seen.python_scalar)
        return "Python numbers can be told from tensors";
    return NULL;
}

/* Asks PyTorch who would observe an op now, into a buffer with room for a layout that has grown. */
static bool observers_are(uint8_t scope, uint32_t count) {
    union {
        struct torch_observers observers;
        uint8_t bytes[512];
    } result;
    memset(&result, 0xAA, sizeof result);
    CALL_FOR_OBJECT(abi.step_callbacks, &result, scope);
    const struct torch_observers *seen_by = &result.observers;
    if (count == 0)
        return seen_by->engaged == 0;
    return seen_by->engaged == 1 && seen_by->count == count && seen_by->needs_outputs == 1 &&
           seen_by->first == seen_by->inline_storage && seen_by->inline_storage[0].end == on_end;
}

static bool thread_is_as_new(void) {
    return abi.thread_callbacks && abi_is_as_new(abi.thread_callbacks());
}

/* Only if the thread is as new, so that the switch is left as it was. */
static bool shows_switch(void) {
    abi.enable_observers(false);
    const bool is_shown = !thread_is_as_new();
    abi.enable_observers(true);
    return is_shown;
}

int abi_probe(struct error *error) {
    int result = abi_bind_function(&api.empty_strided, "aoti_torch_empty_strided", error);
    if (!result)
        result = abi_bind_function(&api.multiply, "aoti_torch_cpu_mul_Scalar", error);
    if (!result)
        result = abi_bind_function(&api.delete_tensor, ABI_DELETE_TENSOR_SYMBOL, error);
    if (result)
        return result;

    bool none_before = observers_are(SCOPE_FUNCTION, 0);
    bool was_as_new = observers_are(SCOPE_NODE, 0) && thread_is_as_new() && shows_switch();
    uint64_t callback = abi.add_thread_callback((struct torch_callback){
        .start = on_start,
        .end = on_end,
        .sampling_probability = 1,
        .scopes[SCOPE_FUNCTION] = true,
        .needs_inputs = true,
        .needs_outputs = true,
    });
    abi.knows_observers = none_before && observers_are(SCOPE_FUNCTION, 1);
    abi.knows_thread_callbacks = abi.knows_observers && was_as_new && !thread_is_as_new();
    tensor_handle tensors[3] = {0};
    const char *broken = run_ops(tensors);
    abi.remove_callback(callback);
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        if (tensors[i])
            api.delete_tensor(tensors[i]);
    return broken ? fail(error, ENOTSUP, "it fails the check that %s", broken) : 0;
}
