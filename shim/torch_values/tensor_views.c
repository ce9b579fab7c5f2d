#include "shim/torch_values/tensor_views.h"

#include "shim/health/probes.h"
#include "shim/torch_values/cuda_reader.h"

bool views_reach(int device_type) {
    return abi.knows_values &&
           (device_type == TORCH_DEVICE_CPU ||
            (device_type == TORCH_DEVICE_CUDA && probes_are_allowed() && cuda_reader_is_ready()));
}

/* From its first element to its last. */
static size_t span_of(const struct torch_tensor *tensor) {
    size_t span = 1;
    for (size_t i = 0; i < tensor->dim; i++)
        span += (size_t)(abi_sizes(tensor)[i] - 1) * (size_t)abi_strides(tensor)[i];
    return span;
}

bool view_of(const struct torch_tensor *tensor, struct view *view) {
    if (!tensor || !(tensor->keys & abi.dense_keys) ||
        (tensor->keys & (abi.shapeless_keys | abi.unwrapping_keys | abi.fake_keys)) ||
        tensor->numel <= 0 || abi_is_python_scalar(tensor) || !abi_storage(tensor))
        return false;
    const enum dtype dtype = torch_dtype(tensor->scalar_type);
    const size_t width = values_width(dtype), start = (size_t)tensor->storage_offset,
                 span = span_of(tensor);
    const bool is_on_host = tensor->device_type == TORCH_DEVICE_CPU;
    /* FSDP frees a weight by shrinking its storage under it. */
    if (!width || (dtype == DTYPE_FP64 && !is_on_host) || !views_reach(tensor->device_type) ||
        !abi_storage_data(tensor) || (start + span) * width > abi_storage_size(tensor))
        return false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the storage's own pointer
    const char *data = (const char *)abi_storage_data(tensor) + start * width;
    *view = (struct view){.values = {data, (size_t)tensor->numel, dtype},
                          .is_dense = span == (size_t)tensor->numel,
                          .dimensions = tensor->dim,
                          .sizes = abi_sizes(tensor),
                          .strides = abi_strides(tensor),
                          .key = abi_storage(tensor),
                          .reader = is_on_host ? NULL : &cuda_reader,
                          .tensor = abi_impl_of(tensor),
                          .device = tensor->device_index};
    return true;
}
