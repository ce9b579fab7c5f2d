/* Everything that the shim assumes about Paddle's binaries: symbols, layouts and enum values.
 * Checked against Paddle 2.6 to 3.3, with the C++11 string ABI.
 *
 * A mangled name holds its parameters' types, so a function whose signature changes is not found,
 * rather than called wrongly. Names that end in '*' are for functions whose arguments we only pass
 * on. `paddle_abi` is written once, by paddle_abi_bind; the rest is safe on any thread. */
#ifndef SHIM_PADDLE_ABI_H
#define SHIM_PADDLE_ABI_H

#include "common/base/error.h"
#include "common/model/vocabulary.h"
#include "common/rules/paddle_flops.h"
#include "shim/processor/processor.h"

#define STRING_REF "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

/* Paddle's own statistics. Straight after it selects its kernel, an eager op calls the counter if
 * the flag is set. It gives the kernel's dtype, and a name that is fixed for that place. */
#define SYMBOL_FLAG "_ZN12paddle_flags27FLAGS_low_precision_op_listE"
#define SYMBOL_COUNTER                                                                             \
    "_ZN3phi13KernelFactory27AddToLowPrecisionKernelListE" STRING_REF "RKNS_8DataTypeE"

/* An eager op, in this order: it selects its kernel, calls the counter, prepares each input, sets
 * each output, asks whether the profiler is on, infers shapes, asks again, and runs the kernel. */
#define SYMBOL_SELECT_OR_THROW                                                                     \
    "_ZNK3phi13KernelFactory24SelectKernelOrThrowErrorE" STRING_REF "RKNS_9KernelKeyEb"
#define PREPARE_DATA(input)                                                                        \
    "_ZN6paddle12experimental11PrepareDataE" input "RKN3phi12TensorArgDefERKNS0_13TransformFlagEb"
#define SYMBOL_PREPARE_INPUT PREPARE_DATA("RKNS_6TensorE")
#define SYMBOL_PREPARE_OPTIONAL_INPUT PREPARE_DATA("RKNS_8optionalINS_6TensorEEE")
#define SYMBOL_SET_OUTPUT "_ZN6paddle12experimental15SetKernelOutputEPNS_6TensorE"
#define SYMBOL_SET_OUTPUTS                                                                         \
    "_ZN6paddle12experimental15SetKernelOutputEPSt6vectorIPNS_6TensorESaIS3_EE"
#define SYMBOL_IS_PROFILING "_ZN3phi11RecordEvent9IsEnabledEv"
/* As it infers shapes, it hands over each input that is a list. */
#define SYMBOL_DESCRIBE_LIST                                                                       \
    "_ZN6paddle12experimental14MakeMetaTensorERKSt6vectorIPKN3phi11DenseTensorESaIS5_EE"
enum { PROFILER_QUESTIONS_BEFORE_KERNEL = 2 };

/* Only these calls show an eager einsum's equation. */
#define TENSORS_REF "RKSt6vectorINS_6TensorESaIS2_EE"
#define SYMBOL_EINSUM "_ZN6paddle12experimental6einsumE" TENSORS_REF STRING_REF
#define SYMBOL_EINSUM_GRADIENT                                                                     \
    "_ZN6paddle12experimental11einsum_gradE" TENSORS_REF "S6_RKS2_" STRING_REF "S1_IPS2_SaISH_EE"

/* Each of Paddle's exceptions gets its message from this. It returns a string. */
#define SYMBOL_WORD_ERROR "_ZNK6common12ErrorSummary9to_stringB5cxx11Ev"

/* An op on distributed tensors skips the counter. It asks this, and if so selects its kernel. */
#define SYMBOL_IS_RANK_IN_MESH "_ZN3phi11distributed15IsCurRankInMeshERKNS0_11ProcessMeshE"

/* An op of _legacy_C_ops skips the counter. The tracer runs it, and selects its kernel. */
#define SYMBOL_TRACE_OP "_ZN6paddle10imperative6Tracer11TraceOpImplIN3egr13EagerVariableEEEvRKNSt7*"
#define SYMBOL_SELECT "_ZNK3phi13KernelFactory12SelectKernelE" STRING_REF "RKNS_9KernelKeyE"

#define FRAMEWORK(name) "_ZN6paddle9framework" name "*"

/* A PIR instruction is given its op as it is made. At each run it infers shapes, and runs the
 * kernel, which unpacks its outputs last. */
#define SYMBOL_NEW_INSTRUCTION "_ZN6paddle9framework15InstructionBaseC2EmRKN3phi5PlaceE"
#define SYMBOL_GIVE_OPERATION                                                                      \
    "_ZN6paddle9framework15InstructionBase20InitInputsOutputsIdsEPN3pir9OperationERKNS0_"          \
    "18ValueExecutionInfoE"
#define SYMBOL_UNPACK_OUTPUT "_ZNK3phi13KernelContext13OutputRangeAtEm"
#define SYMBOL_RUN_PROGRAM FRAMEWORK("18StandaloneExecutor3RunE")
#define SYMBOL_RUN_PIR_INSTRUCTION                                                                 \
    "_ZN6paddle9framework14PirInterpreter18RunInstructionBaseEPNS0_15InstructionBaseE"

/* A legacy op is made from its name, inputs, outputs and attributes,
 * and chooses its kernel's type when it first runs. The interpreter runs it for the first time as
 * it builds its list, after transforming its inputs, and later as an instruction. The older
 * executor and the predictor call the op itself. Most kernels take a context, which is built for
 * each call unless the predictor has kept it. */
#define SYMBOL_NEW_OPERATOR FRAMEWORK("12OperatorBaseC2E" STRING_REF "RKSt3mapI")
#define WITH_KERNEL(name) "_ZNK6paddle9framework18OperatorWithKernel" name
#define SYMBOL_CHOOSE_KERNEL_TYPE                                                                  \
    WITH_KERNEL("26InnerGetExpectedKernelTypeERKNS0_16ExecutionContextE")
#define SYMBOL_BUILD_CONTEXT                                                                       \
    WITH_KERNEL("21BuildPhiKernelContextERKNS0_14RuntimeContextEPN3phi13DeviceContextEPNS5_"       \
                "13KernelContextE")
#define SYMBOL_BUILD_LIST FRAMEWORK("11interpreter15BuildOpFuncListE")
#define SYMBOL_TRANSFORM_INPUTS FRAMEWORK("11interpreter18ApplyDataTransformERKNS0_12OpKernelTypeE")
#define SYMBOL_RUN_INSTRUCTION                                                                     \
    "_ZN6paddle9framework18ProgramInterpreter11RunOperatorERKNS0_11InstructionE"
#define SYMBOL_RUN_OPERATOR "_ZN6paddle9framework12OperatorBase3RunERKNS0_5ScopeERKN3phi5PlaceE"
#define SYMBOL_RUN_IN_OLDER_EXECUTOR FRAMEWORK("8Executor25RunPartialPreparedContextE")
/* Python calls this, with the GIL, for each op that it adds to a legacy program. */
#define SYMBOL_APPEND_OP "_ZN6paddle9framework9BlockDesc8AppendOpEv"

/* It returns a vector, and its first argument is the tensors that it starts from. */
#define SYMBOL_RUN_BACKWARD "_ZN3egr11RunBackwardE*"
#define SYMBOL_SET_HAS_GRAD "_ZN6paddle10imperative6Tracer10SetHasGradEb"
/* After its kernel, an op gives its outputs their autograd node. Backward checks each as it comes.
 */
#define SET_HISTORY(outputs)                                                                       \
    "_ZN3egr10EagerUtils10SetHistoryE" outputs "RKSt10shared_ptrINS_12GradNodeBaseEE"
#define SYMBOL_SET_HISTORY SET_HISTORY("PNS_12AutogradMetaE")
#define SYMBOL_SET_HISTORIES SET_HISTORY("PSt6vectorIPNS_12AutogradMetaESaIS3_EE")
#define SYMBOL_ENTER_NODE "_ZN3egr23EnforceGradNodeHasInputEPNS_12GradNodeBaseE"

/* AMP asks this for each op whose dtype it decides, and at no other time. In 2.6 the tracer holds
 * the settings. */
#define SYMBOL_AMP_DTYPE "_ZNK6paddle10imperative8AmpAttrs14GetAmpPhiDtypeEv"
#define SYMBOL_TRACERS_AMP_DTYPE "_ZNK6paddle10imperative6Tracer14GetAmpPhiDtypeEv"
#define SYMBOL_DECIDE_IN_PROGRAM                                                                   \
    "_ZN6paddle10imperative15GetAmpDestDtypeIN3pir5ValueEEEN3phi8DataTypeE" STRING_REF             \
    "RKNS_12small_vectorISt6vectorIT_SaISG_EELj15EEE"
#define SYMBOL_DEVICE_TYPE_ID                                                                      \
    "_ZN3phi25CustomRegisteredDeviceMap31GetOrRegisterGlobalDeviceTypeIdE" STRING_REF

/* A Layer's attributes. paddle.amp.decorate clears the first in a layer that it is told to leave
 * out, and replaces the last, a text at first, in one that it casts. */
#define LAYER_MAY_BE_CAST "_cast_to_low_precision"
#define LAYER_MAY_BE_CAST_IN_2_6 "_cast_to_low_precison"
#define LAYER_DTYPE "_dtype"

/* Its profiler looks CUPTI's functions up by name, after this. */
#define SYMBOL_PREPARE_PROFILER "_ZN6paddle8platform8Profiler7PrepareEv"

/* Ways to run work that never reaches the counter. */
#define SYMBOL_CINN FRAMEWORK("18CinnJitInstructionC1E")
#define SYMBOL_TENSORRT FRAMEWORK("25TensorRTEngineInstructionC1E")
#define SYMBOL_CUSTOM_ENGINE FRAMEWORK("23CustomEngineInstructionC1E")
#define SYMBOL_STATIC_CUSTOM_OP FRAMEWORK("23CustomKernelInstructionC1E")
#define SYMBOL_EAGER_CUSTOM_OP "_ZN3egr18run_custom_op_implE*"

/* Enough integer arguments for each '*' function above; none takes a float. Passing on more than
 * the caller gave copies a little of its frame, and nothing reads the copy. */
#define ANY_PARAMETERS                                                                             \
    void *a1, void *a2, void *a3, void *a4, void *a5, void *a6, void *a7, void *a8, void *a9,      \
        void *a10, void *a11, void *a12, void *a13
#define ANY_ARGUMENTS a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13
typedef object_return paddle_any_call(object_place result, ANY_PARAMETERS);
#define PASS_ON(function) CALL_FOR_OBJECT(function, object_address(result), ANY_ARGUMENTS)

/* A std::string. */
struct paddle_string {
    const char *data;
    size_t length;
    char room[16];
};

struct paddle_string_vector {
    const struct paddle_string *begin, *end;
};

struct paddle_kernel_key {
    uint8_t backend;
    int32_t layout, dtype;
};

struct paddle_selection {
    const void *kernel;
    bool falls_back_to_cpu, is_strided;
};

/* A custom device's backend is PADDLE_BACKEND_LAST plus the id of its type, which starts at 1. */
enum {
    PADDLE_BACKEND_CPU = 1,
    PADDLE_BACKEND_ONEDNN = 2,
    PADDLE_BACKEND_GPU = 3,
    PADDLE_BACKEND_CUDNN = 4,
    PADDLE_BACKEND_XPU = 5,
    PADDLE_BACKEND_LAST = 9
};

/* They differ when an op falls back to the CPU. */
struct paddle_backends {
    uint8_t asked, used;
};

enum { PADDLE_LAYOUT_ONEDNN = 5 };
enum { PADDLE_FP32 = 10, PADDLE_FP16 = 15, PADDLE_BF16 = 16 };
enum { PADDLE_LEVEL_O1 = 1, PADDLE_LEVEL_O2 = 2, PADDLE_LEVEL_OD = 4 };

/* A std::unordered_set of strings, or a map from them. Its nodes all lie on one list, and in a map
 * each is followed by its value. */
struct paddle_name_node {
    const struct paddle_name_node *next;
    struct paddle_string name;
};

struct paddle_name_set {
    void *buckets;
    size_t bucket_count;
    const struct paddle_name_node *first;
    size_t count;
    float most_per_bucket;
};

/* A legacy op's std::map from its slots to the names of their variables. */
struct paddle_slot {
    int color;
    const struct paddle_slot *parent, *left, *right;
    struct paddle_string name;
    struct paddle_string_vector variables;
};

struct paddle_slots {
    void *order;
    int color;
    const struct paddle_slot *root;
};

struct paddle_shared_set {
    const struct paddle_name_set *set;
    void *owners;
};

enum paddle_amp_list {
    AMP_LIST_ALLOW,
    AMP_LIST_BLOCK,
    AMP_LIST_NO_FP16,
    AMP_LIST_NO_BF16,
    AMP_LIST_COUNT
};

struct paddle_tensor; /* phi::TensorBase */

struct paddle_optional_tensor {
    bool present;
    void *storage; /* the tensor itself starts here */
};

struct paddle_tensor_vector {
    const struct paddle_tensor *const *begin, *const *end;
};

struct paddle_tensor_list {
    const struct paddle_tensor *const *items;
    uint32_t count, capacity;
    const struct paddle_tensor *inline_items[6];
};

struct paddle_kernel_context {
    const void *device_context;
    struct paddle_tensor_list inputs, outputs;
};

struct paddle_ddim {
    int64_t dims[PADDLE_RANK_MAX];
    int32_t rank;
};

struct paddle_place {
    int8_t index;
    uint8_t kind;
    size_t type_id; /* of a custom device */
};

extern struct paddle_abi {
    const int32_t *flag; /* the real one, which the script sets */
    void (*count)(void *factory, const struct paddle_string *name, const int32_t *dtype);
    const struct paddle_string *(*legacy_name)(const struct paddle_string *name);
    int32_t (*amp_level)(const void *attributes);
    const void *(*operator_of)(const void *legacy_instruction); /* NULL with no legacy executor */
    const void *dense_tensor_methods;
    const struct paddle_ddim *(*dims)(const struct paddle_tensor *tensor);
    int32_t (*dtype)(const struct paddle_tensor *tensor);

    /* A build may lack the rest. */
    bool knows_values; /* it has the next three */
    const struct paddle_place *(*place)(const struct paddle_tensor *tensor);
    size_t (*memory_size)(const struct paddle_tensor *tensor); /* from its first element on */
    const void *(*data)(const struct paddle_tensor *tensor);   /* throws if it has no memory */
    const struct paddle_place *(*custom_place)(const void *context);
    const void *(*kernel_factory)(void);
    const void *(*select)(const void *factory, const struct paddle_string *name,
                          const struct paddle_kernel_key *key);
    bool has_amp_lists;
    void *(*amp_operators)(void);
    object_return (*amp_lists[AMP_LIST_COUNT])(object_place shared_set, void *operators);
} paddle_abi;

/* Looks up the symbols, and gives the path of the library that holds eager mode's ops. */
int paddle_abi_bind(const char *library_path, const char **ops_path, struct error *error);

/* Whether the script has asked Paddle to fill its own table, with `paddle_abi.count`. */
static inline bool paddle_abi_collects(void) {
    return *paddle_abi.flag >= 1;
}

enum dtype paddle_dtype(int32_t code);

/* NULL for O0 and for a level that we do not know. */
const char *paddle_amp_level_name(int32_t level);

uint8_t paddle_backend_of_context(const void *device_context);

/* Of a legacy op's OpKernelType. */
struct paddle_kernel_key paddle_key_of_kernel_type(const void *kernel_type);

/* Not terminated. */
struct paddle_text {
    const char *start;
    size_t length;
};

/* The attributes of a legacy op, or of the pir::Operation at the same address. */
struct paddle_attributes {
    const struct paddle_name_set *map;
    bool is_legacy;
};

/* Each takes the name of an attribute that has its type. They give "" or 0 if there is none. */
struct paddle_text paddle_text_attribute(struct paddle_attributes attributes, const char *name);
int32_t paddle_legacy_number_attribute(struct paddle_attributes attributes, const char *name);

/* Of a PIR op; NULL if it runs no kernel. */
const struct paddle_kernel_key *paddle_kernel_attribute(struct paddle_attributes attributes);

/* Calls `visit` with each text of a list, from the last. */
void paddle_visit_list_attribute(struct paddle_attributes attributes, const char *name,
                                 void (*visit)(void *context, struct paddle_text text),
                                 void *context);

/* The string lasts for ever. */
const char *paddle_device_name(uint8_t backend);
void paddle_device_learn(size_t type_id, const struct paddle_string *name);

struct paddle_tensor_facts {
    enum dtype dtype;
    int64_t bytes; /* negative if not known */
};

/* `tensor` may be NULL. One that is not dense is present, with a shape that is not known. */
struct paddle_tensor_facts paddle_read_tensor(const struct paddle_tensor *tensor,
                                              struct paddle_shape *shape);

/* NULL unless the tensor is dense, and has so many bytes in the host's memory. */
const void *paddle_host_data(const struct paddle_tensor *tensor, int64_t bytes);

/* `tensor` is a paddle::Tensor, which a script holds. */
bool paddle_is_parameter(const void *tensor);

/* The first of a std::vector of paddle::Tensor, each of which starts with its address; or NULL. */
static inline const struct paddle_tensor *paddle_first_tensor(const void *vector) {
    const struct paddle_tensor_vector *tensors = vector;
    return tensors->begin == tensors->end ? NULL : *tensors->begin;
}

/* Whether the context looks as we expect, which must hold before its tensors are read. */
bool paddle_context_is_readable(const struct paddle_kernel_context *context);

#endif
