/* PyTorch's symbols, enumerations and dispatch keys. */
#include "shim/torch/abi.h"

#include <errno.h>
#include <stdio.h>

#include "shim/libraries.h"

struct torch_abi abi;

/* c10::DeviceType, with the names of each device's dispatch keys. */
static const struct {
    const char *name, *backend_key, *autocast_key;
} devices[TORCH_DEVICE_COUNT] = {
    [TORCH_DEVICE_CPU] = {"cpu", "CPU", "AutocastCPU"},
    [TORCH_DEVICE_CUDA] = {"cuda", "CUDA", "AutocastCUDA"},
    [6] = {"hip", "HIP", ""},
    [8] = {"maia", "MAIA", "AutocastMAIA"},
    [9] = {"xla", "XLA", "AutocastXLA"},
    [12] = {"xpu", "XPU", "AutocastXPU"},
    [13] = {"mps", "MPS", "AutocastMPS"},
    [TORCH_DEVICE_META] = {"meta", "Meta", ""},
    [15] = {"hpu", "HPU", "AutocastHPU"},
    [17] = {"lazy", "Lazy", ""},
    [18] = {"ipu", "IPU", "AutocastIPU"},
    [19] = {"mtia", "MTIA", "AutocastMTIA"},
    [TORCH_DEVICE_PLUG_IN] = {"privateuseone", "PrivateUse1", "AutocastPrivateUse1"},
};

/* Dispatch keys by number; 0 for those that this PyTorch lacks. */
static struct {
    uint16_t composite;
    uint16_t backend[TORCH_DEVICE_COUNT], autocast[TORCH_DEVICE_COUNT];
    uint64_t autocast_bit[TORCH_DEVICE_COUNT];
} keys;

static const struct {
    void *function;
    const char *symbol;
} functions[] =
    {
        {&abi.record_name, "_ZNK2at14RecordFunction4nameEv"},
        {&abi.record_input_count, "_ZNK2at14RecordFunction10num_inputsEv"},
        {&abi.record_output_count, "_ZNK2at14RecordFunction11num_outputsEv"},
        {&abi.record_operator_name, "_ZNK2at14RecordFunction13operator_nameEv"},
        {&abi.add_global_callback, ABI_ADD_GLOBAL_CALLBACK_SYMBOL},
        {&abi.add_thread_callback, "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE"},
        {&abi.remove_callback, "_ZN2at14removeCallbackEm"},
        {&abi.enable_observers, "_ZN2at20enableRecordFunctionEb"},
        {&abi.step_callbacks, ABI_STEP_CALLBACKS_SYMBOL},
        {&abi.dispatcher, "_ZN3c1010Dispatcher13realSingletonEv"},
        {&abi.find_schema, "_ZN3c1010Dispatcher10findSchemaERKNS_12OperatorNameE"},
        {&abi.has_kernel,
         "_ZNK3c104impl13OperatorEntry23hasKernelForDispatchKeyENS_11DispatchKeyE"},
        {&abi.key_name, "_ZN3c108toStringENS_11DispatchKeyE"},
        {&abi.set_key_included, "_ZN3c104impl29tls_set_dispatch_key_includedENS_11DispatchKeyEb"},
        {&abi.is_key_excluded, "_ZN3c104impl28tls_is_dispatch_key_excludedENS_11DispatchKeyE"},
        {&abi.autocast_scalar_type, "_ZN2at8autocast18get_autocast_dtypeEN3c1010DeviceTypeE"},
        {&abi.default_scalar_type, "_ZN3c1031get_default_dtype_as_scalartypeEv"},
        {&abi.backward_pass_id, "_ZN5torch8autograd25get_current_graph_task_idEv"},
        {&abi.in_parallel_region, "_ZN2at18in_parallel_regionEv"},
        {&abi.is_grad_enabled, "_ZN3c108GradMode10is_enabledEv"},
        {&abi.requires_grad, "_ZNK3c1010TensorImpl13requires_gradEv"},
        {&abi.next_node_number, "_ZN2at15sequence_number4peekEv"},
        {&abi.thread_number, "_ZN2at14RecordFunction15currentThreadIdEv"},
        {&abi.exceptions, "__cxa_get_globals"},
        {&abi.demangle, "__cxa_demangle"},
    },
  optional_functions[] = {
      {&abi.thread_callbacks, "_ZN2at24get_record_function_tls_Ev"},
      {&abi.context, "_ZN2at13globalContextEv"},
      {&abi.allows_flash_attention, "_ZNK2at7Context19userEnabledFlashSDPEv"},
      {&abi.allows_efficient_attention, "_ZNK2at7Context26userEnabledMemEfficientSDPEv"},
      {&abi.gradient_of, "_ZNK3c1010TensorImpl4gradEv"},
      {&abi.torch_function_state, "_ZN2at4impl22PythonTorchFunctionTLS18get_disabled_stateEv"},
      {&abi.set_torch_function_state,
       "_ZN2at4impl22PythonTorchFunctionTLS18set_disabled_stateENS0_26TorchFunctionDisabledStateE"},
      {&abi.op_threads, "_ZN2at15get_num_threadsEv"},
  };

int abi_bind_function(void *function, const char *symbol, struct error *error) {
    if (!library_bind(function, library_symbol(abi.library_path, symbol)))
        return fail(error, ENOSYS, "it does not export %s", symbol);
    return 0;
}

const char *abi_core_path(void) {
    void *dispatcher;
    memcpy((void *)&dispatcher, (void *)&abi.dispatcher, sizeof dispatcher);
    const char *path = library_containing(dispatcher);
    return path ? path : abi.library_path;
}

struct torch_local_keys *abi_local_keys(void) {
    return library_symbol(abi.library_path, "_ZN3c104impl26raw_local_dispatch_key_setE");
}

const char *abi_device_name(int device_type) {
    bool known = device_type >= 0 && device_type < TORCH_DEVICE_COUNT && devices[device_type].name;
    return known ? devices[device_type].name : "other";
}

int abi_device_type(const char *name) {
    int type = 0;
    while (type < TORCH_DEVICE_PLUG_IN && strcmp(abi_device_name(type), name) != 0)
        type++;
    return type;
}

enum dtype abi_autocast_dtype(uint64_t autocast_keys) {
    for (int i = 0; i < TORCH_DEVICE_COUNT; i++)
        if (keys.autocast_bit[i] & autocast_keys)
            return torch_dtype(abi.autocast_scalar_type((int8_t)i));
    return DTYPE_OTHER;
}

/* The keys are renumbered in most releases. */
static uint16_t find_key(const char *name) {
    for (uint16_t key = 1; name && key < 512; key++)
        if (strcmp(abi.key_name(key), name) == 0)
            return key;
    return 0;
}

/* Learns a key's bit by switching the key on for this thread and watching. 0 if there is none. */
static uint64_t find_bit(const char *name, struct torch_local_keys *local) {
    uint16_t key = find_key(name);
    if (!key)
        return 0;
    uint64_t before = local->included;
    abi.set_key_included(key, true);
    uint64_t bit = local->included ^ before;
    abi.set_key_included(key, false);
    if (local->included != before || __builtin_popcountll(bit) != 1)
        return 0;
    if (abi.is_key_excluded(key) != !!(local->excluded & bit))
        abi.default_excluded |= bit;
    return bit;
}

static int find_keys(struct error *error) {
    const struct {
        const char *name;
        uint64_t *set;
        bool required;
    } wanted[] = {
        {"Dense", &abi.dense_keys, true},
        {"Sparse", &abi.shapeless_keys, true},
        {"SparseCsr", &abi.shapeless_keys, true},
        {"NestedTensor", &abi.shapeless_keys, true},
        {"Python", &abi.unwrapping_keys, true},
        {"Functionalize", &abi.unwrapping_keys, false},
        {"Batched", &abi.unwrapping_keys, false},
        {"FuncTorchBatched", &abi.unwrapping_keys, false},
        {"FuncTorchDynamicLayerFrontMode", &abi.unwrapping_keys, false},
        {"FuncTorchDynamicLayerBackMode", &abi.unwrapping_keys, false},
        {"Fake", &abi.fake_keys, false},
    };
    struct torch_local_keys *local = abi_local_keys();
    if (!local)
        return fail(error, ENOSYS, "it does not export its thread-local dispatch keys");
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        uint64_t bit = find_bit(wanted[i].name, local);
        if (!bit && wanted[i].required)
            return fail(error, ENOSYS, "its dispatch key %s was not found", wanted[i].name);
        *wanted[i].set |= bit;
    }

    for (size_t i = 0; i < TORCH_DEVICE_COUNT; i++) {
        keys.backend[i] = find_key(devices[i].backend_key);
        keys.autocast[i] = find_key(devices[i].autocast_key);
        keys.autocast_bit[i] = find_bit(devices[i].autocast_key, local);
        abi.autocast_keys |= keys.autocast_bit[i];
    }
    keys.composite = find_key("CompositeImplicitAutograd");
    if (!keys.composite || !keys.backend[TORCH_DEVICE_CPU] || !keys.backend[TORCH_DEVICE_CUDA] ||
        !keys.autocast_bit[TORCH_DEVICE_CPU] || !keys.autocast_bit[TORCH_DEVICE_CUDA])
        return fail(error, ENOSYS, "its dispatch keys for devices and autocast were not found");
    return 0;
}

int abi_bind(const char *library_path, struct error *error) {
    abi.library_path = library_path;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        int result = abi_bind_function(functions[i].function, functions[i].symbol, error);
        if (result)
            return result;
    }
    for (size_t i = 0; i < COUNT_OF(optional_functions); i++)
        abi_bind_function(optional_functions[i].function, optional_functions[i].symbol,
                          &(struct error){""});
    abi.operator_delete = (void (*)(void *))library_import(library_path, "_ZdlPv");
    return abi.operator_delete ? find_keys(error)
                               : fail(error, ENOSYS, "it has no operator delete");
}

static void find_kernels(const void *entry, struct torch_op_kernels *kernels) {
    bool composite = abi.has_kernel(entry, keys.composite);
    for (size_t i = 0; i < TORCH_DEVICE_COUNT; i++) {
        /* Meta kernels never matter, because work on that device is not counted. */
        bool has_own =
            i != TORCH_DEVICE_META && keys.backend[i] && abi.has_kernel(entry, keys.backend[i]);
        if (composite && !has_own)
            kernels->decomposes_on |= 1u << i;
        if (keys.autocast[i] && abi.has_kernel(entry, keys.autocast[i]))
            kernels->autocast_keys |= keys.autocast_bit[i];
    }
}

/* std::optional<c10::OperatorName>: two strings, the name and the overload. */
union operator_name {
    struct {
        struct {
            char *text;
            size_t length;
            char inline_text[16];
        } strings[2];
        uint8_t engaged;
    } current;
    struct {
        char *strings[2];
        uint8_t engaged;
    } old;
};

int abi_describe_op(const struct torch_record *record, char *overload, size_t overload_size,
                    struct torch_op_kernels *kernels) {
    union operator_name name = {0};
    CALL_FOR_OBJECT(abi.record_operator_name, &name, record);
    if (!(abi.old_strings ? name.old.engaged : name.current.engaged))
        return -ENOENT;
    snprintf(overload, overload_size, "%s",
             abi.old_strings ? name.old.strings[1] : name.current.strings[1].text);

    /* std::optional<c10::OperatorHandle>. An OperatorDef starts with its OperatorEntry. */
    struct {
        const void *definition, *iterator;
        uint8_t engaged;
    } handle = {0};
    CALL_FOR_OBJECT(abi.find_schema, &handle, abi.dispatcher(), &name);
    *kernels = (struct torch_op_kernels){0};
    if (handle.engaged)
        find_kernels(handle.definition, kernels);

    /* Old strings share the schema's text, so those copies hold no memory of their own. */
    for (size_t i = 0; i < 2 && !abi.old_strings; i++)
        if (name.current.strings[i].text != name.current.strings[i].inline_text)
            abi.operator_delete(name.current.strings[i].text);
    return 0;
}
