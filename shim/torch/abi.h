/* Everything that the shim assumes about PyTorch's binary interface, with no PyTorch header.
 *
 * abi_bind finds the symbols. abi_probe then measures the layouts on tensors and ops of its own,
 * and fails if anything is not as described here. Both run once, while PyTorch loads; after that
 * all is read-only and any thread may use it.
 *
 * Tensors are read straight from memory. PyTorch's accessors can throw, log or call into Python. */
#ifndef SHIM_TORCH_ABI_H
#define SHIM_TORCH_ABI_H

#include <string.h>

#include "common/base/error.h"
#include "common/rules/torch_types.h"
#include "shim/processor/processor.h"

#define ABI_STEP_CALLBACKS_SYMBOL "_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE"
#define ABI_ADD_GLOBAL_CALLBACK_SYMBOL "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"
#define ABI_SET_THREAD_CALLBACKS_SYMBOL "_ZN2at24set_record_function_tls_ERKNS_17RecordFunctionTLSE"
#define ABI_OPEN_SCOPE_SYMBOL "_ZN2at14RecordFunctionC1ENS_11RecordScopeE"
#define ABI_SET_AUTOCAST_SYMBOL "_ZN2at8autocast20set_autocast_enabledEN3c1010DeviceTypeEb"
#define ABI_ENTER_AUTOCAST_SYMBOL "_ZN2at8autocast17increment_nestingEv"
#define ABI_LEAVE_AUTOCAST_SYMBOL "_ZN2at8autocast17decrement_nestingEv"
#define ABI_SET_EVALUATOR_SYMBOL "_PyInterpreterState_SetEvalFrameFunc" /* how Dynamo starts */
#define ABI_UNSCALE_SYMBOL                                                                         \
    "_ZN2at4_ops42_amp_foreach_non_finite_check_and_unscale_4callEN3c108ArrayRefINS_6TensorEEERS4" \
    "_RKS4_"
#define ABI_UPDATE_SCALE_SYMBOL "_ZN2at4_ops18_amp_update_scale_4callERNS_6TensorES3_RKS2_ddl"

/* The calls through which a script starts a backward pass from its loss, tests it, or reads it. */
#define ABI_ONES_LIKE_SYMBOL                                                                       \
    "_ZN2at4_ops9ones_like4callERKNS_6TensorESt8optionalIN3c1010ScalarTypeEES5_INS6_6LayoutEES5_I" \
    "NS6_6DeviceEES5_IbES5_INS6_12MemoryFormatEE"
#define ABI_UNARY_SYMBOL(length_and_name) "_ZN2at4_ops" length_and_name "4callERKNS_6TensorE"
#define ABI_ITEM_SYMBOL ABI_UNARY_SYMBOL("4item")
#define ABI_ITEM_AS_DOUBLE_SYMBOL "_ZNK2at6Tensor4itemIdEET_v"

/* The start of a c10::Scalar that came from a floating tensor */
struct torch_scalar {
    uint32_t tag;
    _Alignas(16) double real;
};

/* c10d::Backend(rank, size), and the libraries whose backends really communicate. The `fake` one,
 * whose other ranks do not exist, is made in libtorch_python. */
#define ABI_BACKEND_SYMBOL "_ZN4c10d7BackendC2Eii"
#define ABI_BACKEND_LIBRARIES                                                                      \
    "/libtorch_cpu.so", "/libtorch_cuda.so", "/libtorch_hip.so", "/libtorch_xpu.so"

/* Part of the path of a library that lies directly in the package's folder, even under conda. */
#define ABI_EXTENSION_FILE "/torch/_C."

/* The library that calls CUDA's runtime, and what cuda_graphs.c needs besides those calls. */
#define ABI_CUDA_FILE "/libtorch_cuda.so"
#define ABI_CURRENT_STREAM_SYMBOL "_ZN3c104cuda20getCurrentCUDAStreamEa"
#define ABI_GRAPH_METHOD(length_and_name) "_ZN2at4cuda9CUDAGraph" length_and_name "Ev"

/* What shim/torch_values/cuda_reader.c needs of PyTorch. The sum goes straight to CUDA's kernel. */
#define ABI_STREAM_HANDLE_SYMBOL "_ZNK3c104cuda10CUDAStream6streamEv"
#define ABI_ENTER_DEVICE_SYMBOL "_ZN3c104cuda14ExchangeDeviceEa"
#define ABI_LEAVE_DEVICE_SYMBOL "_ZN3c104cuda14MaybeSetDeviceEa"
#define ABI_DELETE_TENSOR_SYMBOL "aoti_torch_delete_tensor_object"
#define ABI_CUDA_SUM_SYMBOL                                                                        \
    "_ZN2at4cuda3sumERKNS_6TensorEN3c1016OptionalArrayRefIlEEbSt8optionalINS4_10ScalarTypeEE"

/* at::OptionalIntArrayRef, and a std::optional<at::ScalarType> that is set */
struct torch_optional_ints {
    const int64_t *items;
    size_t count;
    bool engaged;
};
#define TORCH_SOME_DTYPE(scalar_type) ((uint16_t)((scalar_type) | 1 << 8))

/* c10::cuda::CUDAStream */
struct torch_stream {
    int8_t device_type, device_index;
    int64_t id;
};

/* at::RecordFunction: one call of an op, or one named scope. */
struct torch_record;

/* A start callback returns a std::unique_ptr. */
typedef object_return torch_start_callback(object_place result, const struct torch_record *record);
typedef void torch_end_callback(const struct torch_record *record, void *context);

/* Ours have nothing to hand to their end callbacks. */
static inline object_return abi_no_context(object_place result) {
    void **context = object_address(result);
    *context = NULL;
    return object_made(context);
}

enum torch_scope {
    SCOPE_FUNCTION = 0,
    SCOPE_NODE = 1,
    SCOPE_USER = 7,
    SCOPE_UNOBSERVED = 9, /* by the shim */
    SCOPE_COUNT = 10
};

/* at::RecordFunctionCallback */
struct torch_callback {
    torch_start_callback *start;
    torch_end_callback *end;
    double sampling_probability;
    bool scopes[SCOPE_COUNT];
    bool needs_inputs, needs_outputs, needs_ids;
};

/* std::optional<at::StepCallbacks>: who observes the op that is about to run. */
struct torch_observers {
    void *first;
    uint32_t count, capacity;
    struct {
        torch_start_callback *start;
        torch_end_callback *end;
    } inline_storage[4];
    uint64_t thread_id;
    uint8_t scope, needs_inputs, needs_outputs, unread[5];
    uint8_t engaged;
};
typedef object_return torch_step_callbacks(object_place result, uint8_t scope);

/* at::RecordFunctionTLS: a std::vector of a thread's own callbacks, and a switch for all. */
struct torch_thread_callbacks {
    const void *first, *end, *end_of_room;
    bool are_enabled;
};

static inline bool abi_is_as_new(const struct torch_thread_callbacks *callbacks) {
    return (callbacks->first == callbacks->end) & callbacks->are_enabled;
}

/* c10::IValue */
struct torch_value {
    union {
        const void *pointer;
        int64_t integer;
        double real;
        uint8_t boolean;
        int8_t device_type;
    } as;
    uint32_t tag;
};

/* c10::ArrayRef<IValue> */
struct torch_values {
    const struct torch_value *items;
    size_t count;
};

/* c10::TensorImpl, from its sizes_and_strides_ on. What comes before varies with the version. */
struct torch_tensor {
    size_t dim;
    union {
        int64_t inline_sizes[10];
        const int64_t *heap_sizes; /* above TENSOR_INLINE_DIMS */
    };
    int64_t storage_offset;
    int64_t numel;
    uint16_t scalar_type;
    int8_t device_type, device_index;
    uint8_t has_device;
    uint8_t flags[3];
    uint64_t keys; /* c10::DispatchKeySet */
};
enum { TENSOR_INLINE_DIMS = 5, TENSOR_WRAPPED_NUMBER = 0x80 /* in flags[0] */ };

/* c10::impl::PODLocalDispatchKeySet. Each field is XORed with its default. */
struct torch_local_keys {
    uint64_t included, excluded;
};

/* __cxa_eh_globals, from the Itanium C++ ABI */
struct cxx_exceptions {
    void *caught;
    unsigned uncaught;
};

enum { TORCH_FUNCTION_ALL_DISABLED = 2 }; /* at::impl::TorchFunctionDisabledState */
enum { TORCH_TAG_NONE = 0, TORCH_TAG_TENSOR = 1 };
enum {
    TORCH_DEVICE_CPU = 0,
    TORCH_DEVICE_CUDA = 1,
    TORCH_DEVICE_META = 14,
    TORCH_DEVICE_PLUG_IN = 20,
    TORCH_DEVICE_COUNT = 21
};

/* What the dispatcher knows about one overload of an op. */
struct torch_op_kernels {
    uint32_t decomposes_on; /* a bit for each device type on which it only calls other ops */
    uint64_t autocast_keys; /* those under which it casts its inputs and calls itself again */
};

struct torch_abi {
    const char *library_path;

    const char *(*record_name)(const struct torch_record *);
    size_t (*record_input_count)(const struct torch_record *);
    size_t (*record_output_count)(const struct torch_record *);
    object_return (*record_operator_name)(object_place result, const struct torch_record *);
    uint64_t (*add_global_callback)(struct torch_callback);
    uint64_t (*add_thread_callback)(struct torch_callback);
    void (*remove_callback)(uint64_t handle);
    void (*enable_observers)(bool are_on);                          /* on this thread */
    const struct torch_thread_callbacks *(*thread_callbacks)(void); /* may be NULL */
    torch_step_callbacks *step_callbacks;
    void *(*dispatcher)(void);
    object_return (*find_schema)(object_place result, void *dispatcher, const void *operator_name);
    bool (*has_kernel)(const void *operator_entry, uint16_t key);
    const char *(*key_name)(uint16_t key);
    void (*set_key_included)(uint16_t key, bool included);
    bool (*is_key_excluded)(uint16_t key);
    int8_t (*autocast_scalar_type)(int8_t device_type);
    int8_t (*default_scalar_type)(void);
    int (*backward_pass_id)(void); /* negative outside autograd */
    bool (*in_parallel_region)(void);
    bool (*is_grad_enabled)(void);
    bool (*requires_grad)(const void *tensor_impl);
    uint64_t (*next_node_number)(void); /* on this thread */
    uint64_t (*thread_number)(void);
    struct cxx_exceptions *(*exceptions)(void);
    void (*operator_delete)(void *);
    char *(*demangle)(const char *symbol, char *buffer, size_t *size, int *status);

    /* These may be NULL. They only make a remedy more exact. */
    const void *(*context)(void);
    bool (*allows_flash_attention)(const void *context);
    bool (*allows_efficient_attention)(const void *context);

    /* These may be NULL too, and only what a run tells of memory and of its hardware needs them. */
    const void *const *(*gradient_of)(const void *tensor_impl); /* an at::Tensor */
    int (*torch_function_state)(void);
    void (*set_torch_function_state)(int state);
    int (*op_threads)(void);

    /* Measured by abi_probe. */
    size_t inputs_offset;  /* in RecordFunction */
    size_t outputs_offset; /* 0 if it was not found: wide tensors are then not followed */
    size_t tensor_offset;  /* of struct torch_tensor in TensorImpl */
    uint32_t int_tag, list_tag, device_tag;
    bool old_strings;     /* wheels before 2.7 use the pre-C++11 std::string */
    bool knows_nodes;     /* without it, backward ops have no module */
    bool knows_storage;   /* abi_storage_data is right */
    bool knows_values;    /* so is abi_storage_size */
    bool knows_observers; /* struct torch_observers is right; without it, every op is observed */
    bool knows_thread_callbacks; /* so is their struct; without it, PyTorch is asked at each op */

    /* Sets of dispatch keys, which are found by name. */
    uint64_t dense_keys;
    uint64_t shapeless_keys;  /* sparse or nested: sizes and numel do not describe the data */
    uint64_t unwrapping_keys; /* subclasses, modes and transforms: they call the op again */
    uint64_t fake_keys;
    uint64_t autocast_keys;    /* all of them */
    uint64_t default_excluded; /* of the keys above */
};

extern struct torch_abi abi;

int abi_bind(const char *library_path, struct error *error);
int abi_probe(struct error *error);

/* Stores the address of a PyTorch function in the pointer at `function`. */
int abi_bind_function(void *function, const char *symbol, struct error *error);

/* The library that holds the dispatcher. */
const char *abi_core_path(void);

/* The calling thread's dispatch keys. Takes the loader's lock: ask once for each thread. */
struct torch_local_keys *abi_local_keys(void);

/* A device type's name, which lasts for ever. */
const char *abi_device_name(int device_type);

/* The type with that name. A plug-in may call its device anything. */
int abi_device_type(const char *name);

/* The dtype that this thread's autocast casts to, on the device of one of these keys. */
enum dtype abi_autocast_dtype(uint64_t autocast_keys);

/* Describes the op that `record` calls. -ENOENT if the record is a named scope and no op. */
int abi_describe_op(const struct torch_record *record, char *overload, size_t overload_size,
                    struct torch_op_kernels *kernels);

/* Valid during the start callback only. */
static inline struct torch_values abi_inputs(const struct torch_record *record) {
    struct torch_values inputs;
    memcpy(&inputs, (const char *)record + abi.inputs_offset, sizeof inputs);
    return inputs;
}

/* Empty, but in the end callback of a call whose observers need the outputs. */
static inline struct torch_values abi_outputs(const struct torch_record *record) {
    const struct torch_value *ends[2] = {NULL, NULL};
    if (record && abi.outputs_offset)
        memcpy((void *)ends, (const char *)record + abi.outputs_offset, sizeof ends);
    return (struct torch_values){ends[0], (size_t)(ends[1] - ends[0])};
}

/* For the record of an autograd node: its number, which lies just before the inputs, and the thread
 * that made it, which lies just after the outputs' std::vector. */
static inline int64_t abi_node_number(const struct torch_record *record) {
    return *(const int64_t *)((const char *)record + abi.inputs_offset - sizeof(int64_t));
}

static inline uint64_t abi_node_thread(const struct torch_record *record) {
    return *(const uint64_t *)((const char *)record + abi.outputs_offset + 3 * sizeof(void *));
}

/* The readers below take NULL, which is what this returns past the end. */
static inline const struct torch_value *abi_at(struct torch_values values, size_t index) {
    return index < values.count ? &values.items[index] : NULL;
}

static inline const struct torch_tensor *abi_tensor_in(const void *tensor_impl) {
    return (const void *)((const char *)tensor_impl + abi.tensor_offset);
}

static inline const void *abi_impl_of(const struct torch_tensor *tensor) {
    return (const char *)tensor - abi.tensor_offset;
}

/* These two give NULL for anything but a defined tensor. */
static inline const struct torch_tensor *abi_defined_tensor(const void *tensor_impl) {
    const struct torch_tensor *tensor = abi_tensor_in(tensor_impl);
    return tensor->has_device ? tensor : NULL;
}

static inline const struct torch_tensor *abi_tensor(const struct torch_value *value) {
    return value && value->tag == TORCH_TAG_TENSOR ? abi_defined_tensor(value->as.pointer) : NULL;
}

/* Empty unless the value is a list: a c10::detail::ListImpl, with its std::vector at byte 16. */
static inline struct torch_values abi_list(const struct torch_value *value) {
    if (!value || value->tag != abi.list_tag)
        return (struct torch_values){NULL, 0};
    const struct torch_value *const *words = value->as.pointer;
    return (struct torch_values){words[2], (size_t)(words[3] - words[2])};
}

/* An argument that is one tensor or a list of them, as a list. */
static inline struct torch_values abi_tensors(const struct torch_value *value) {
    return abi_tensor(value) ? (struct torch_values){value, 1} : abi_list(value);
}

static inline int64_t abi_int(const struct torch_value *value, int64_t otherwise) {
    return value && value->tag == abi.int_tag ? value->as.integer : otherwise;
}

/* For a value that the op's schema declares as bool. */
static inline bool abi_bool(const struct torch_value *value) {
    return value && value->as.boolean;
}

/* For a value that the op's schema declares as float. The direct path gives None, and so 0. */
static inline double abi_double(const struct torch_value *value) {
    return value && value->tag != TORCH_TAG_NONE ? value->as.real : 0;
}

/* For a value that the op's schema declares as Scalar or float, or as a list of those. The tag of a
 * double comes two before that of an int. */
static inline double abi_number(const struct torch_value *value, double otherwise) {
    value = abi_list(value).count ? abi_list(value).items : value;
    return value && value->tag == abi.int_tag - 2 ? value->as.real
           : value && value->tag == abi.int_tag   ? (double)value->as.integer
                                                  : otherwise;
}

static inline const int64_t *abi_sizes(const struct torch_tensor *tensor) {
    return tensor->dim <= TENSOR_INLINE_DIMS ? tensor->inline_sizes : tensor->heap_sizes;
}

static inline const int64_t *abi_strides(const struct torch_tensor *tensor) {
    return abi_sizes(tensor) +
           (tensor->dim <= TENSOR_INLINE_DIMS ? TENSOR_INLINE_DIMS : tensor->dim);
}

/* A Python number arrives as a tensor with no dimensions, in fp64 or int64. */
static inline bool abi_is_python_scalar(const struct torch_tensor *tensor) {
    return tensor->flags[0] & TENSOR_WRAPPED_NUMBER;
}

/* TensorImpl's first member, after its methods and its counts; 0 if it has none. */
static inline uintptr_t abi_storage(const struct torch_tensor *tensor) {
    return ((const uintptr_t *)abi_impl_of(tensor))[2];
}

/* Likewise StorageImpl's, for a tensor that has a storage. */
static inline uintptr_t abi_storage_data(const struct torch_tensor *tensor) {
    return ((const uintptr_t *const *)abi_impl_of(tensor))[2][2];
}

/* In bytes. It follows the DataPtr, which has four words. */
static inline size_t abi_storage_size(const struct torch_tensor *tensor) {
    return ((const uintptr_t *const *)abi_impl_of(tensor))[2][6];
}

static inline bool abi_requires_grad(const struct torch_tensor *tensor) {
    return abi.requires_grad(abi_impl_of(tensor));
}

/* The keys that a call will be dispatched on, of those that struct torch_abi names. */
static inline uint64_t abi_active_keys(uint64_t tensor_keys, const struct torch_local_keys *local) {
    return (tensor_keys | local->included) & ~(local->excluded ^ abi.default_excluded);
}

#endif
