// A Paddle custom device whose memory is the CPU's. Eager auto_cast does nothing on a CPU place, so
// the tests need one to see it work. Its kernels widen their inputs, run the CPU's fp32 kernel, and
// round its results. Ops without a kernel here fall back to Paddle's CPU kernels.
#include <cstdlib>
#include <deque>
#include <sstream>

#include "paddle/phi/backends/context_pool.h"
#include "paddle/phi/backends/device_ext.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/kernel_context.h"
#include "paddle/phi/core/kernel_factory.h"

// A test may set this, to be called inside each kernel.
void (*toy_on_kernel)();

namespace {

const char *device_name() {
    const char *name = std::getenv("TOY_DEVICE_NAME");
    return name ? name : "toy_npu";
}

// Each comes with its gradient. The tests rely on there being no bmm.
const char OPS[] =
    "adam adamw add add_raw batch_norm batch_norm_infer check_finite_and_unscale conv2d dot "
    "layer_norm "
    "linear_v2 matmul matmul_with_flatten momentum pool2d relu sgd softmax update_loss_scaling "
    "cast dropout depthwise_conv2d relu6 gaussian gelu mean mean_all mean_raw multiply "
    "squared_l2_norm uniform";

using phi::DataType;
using Tensor = phi::DenseTensor;

// In Paddle 2.6 a tensor ends with a member of oneDNN's, whose headers the wheel lacks.
template <typename T> struct Roomy : T {
    using T::T;
    char room[1024];
};

template <typename From, typename To> void convert(const void *from, void *to, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        static_cast<To *>(to)[i] = static_cast<To>(static_cast<const From *>(from)[i]);
}

void copy_values(const Tensor &from, Tensor *to, const phi::DeviceContext &context) {
    using phi::dtype::bfloat16, phi::dtype::float16;
    void *data = context.Alloc(to, to->dtype());
    if (from.dtype() == to->dtype())
        std::memmove(data, from.data(), from.numel() * phi::SizeOf(from.dtype()));
    else if (to->dtype() == DataType::FLOAT32)
        (from.dtype() == DataType::FLOAT16
             ? convert<float16, float>
             : convert<bfloat16, float>)(from.data(), data, to->numel());
    else
        (to->dtype() == DataType::FLOAT16
             ? convert<float, float16>
             : convert<float, bfloat16>)(from.data(), data, to->numel());
}

bool is_narrow(const Tensor &tensor) {
    return tensor.dtype() == DataType::FLOAT16 || tensor.dtype() == DataType::BFLOAT16;
}

// The fp32 tensors that stand in for those of one call.
struct Call {
    const std::string &name;
    const phi::DeviceContext &device;
    phi::DeviceContext &cpu = *phi::DeviceContextPool::Instance().Get(phi::CPUPlace());
    std::deque<Roomy<Tensor>> copies;
    std::vector<std::pair<Tensor *, Tensor *>> results;
    DataType narrow = DataType::UNDEFINED; // of its inputs
    bool is_mixed = name.find("norm") != std::string::npos;

    Tensor *widen(const Tensor *tensor) {
        if (!tensor)
            return nullptr;
        Tensor *copy = &copies.emplace_back();
        copy->Resize(tensor->dims());
        copy->meta_.dtype = is_narrow(*tensor) ? DataType::FLOAT32 : tensor->dtype();
        if (tensor->initialized() &&
            tensor->capacity() >= tensor->numel() * phi::SizeOf(tensor->dtype()))
            copy_values(*tensor, copy, cpu);
        return copy;
    }

    Tensor *input(const Tensor *tensor) {
        narrow = tensor && is_narrow(*tensor) && name != "cast" ? tensor->dtype() : narrow;
        is_mixed |= tensor && tensor->dtype() == DataType::FLOAT32;
        return widen(tensor);
    }

    // It may be an input too.
    Tensor *output(Tensor *tensor) {
        return tensor ? results.emplace_back(widen(tensor), tensor).first : nullptr;
    }

    void finish() {
        if (toy_on_kernel)
            toy_on_kernel();
        for (auto [copy, tensor] : results) {
            if (!copy->initialized())
                continue;
            tensor->Resize(copy->dims());
            if (!is_narrow(*tensor) || copy->dtype() != DataType::FLOAT32)
                tensor->meta_.dtype = copy->dtype();
            // A legacy op leaves its results' dtype to its kernel.
            if (narrow != DataType::UNDEFINED && !is_mixed && copy->dtype() == DataType::FLOAT32)
                tensor->meta_.dtype = narrow;
            copy_values(*copy, tensor, device);
        }
    }
};

struct Twin {
    std::string name;
    phi::Kernel kernel; // the CPU's
};

// A static program passes a kernel its arguments in a context.
void run_in_context(const Twin &twin, phi::KernelContext *context) {
    context->OutputRangeAt(0); // as each of Paddle's kernels does
    Call call{twin.name, *context->dev_ctx_};
    phi::KernelContext wide = *context;
    wide.SetDeviceContext(&call.cpu);
    for (auto &input : wide.inputs_)
        input = call.input(static_cast<const Tensor *>(input));
    for (auto &output : wide.outputs_)
        output = call.output(static_cast<Tensor *>(output));
    twin.kernel(&wide);
    call.finish();
}

// Eager mode calls a function of the kernel's own type. Each argument is a word or a float, so one
// type with enough of both can pass on any of them.
template <size_t> using Word = void *;
template <size_t... W> struct Eager {
    static void run(const Twin &twin, std::array<void *, sizeof...(W)> words,
                    std::array<double, 8> f) {
        const phi::Kernel &kernel = twin.kernel;
        Call call{twin.name, *static_cast<const phi::DeviceContext *>(words[0])};
        std::deque<Roomy<paddle::optional<Tensor>>> optionals;
        std::deque<std::vector<Tensor *>> lists;
        void **word = words.data();
        *word++ = &call.cpu;
        auto widen = [&](const phi::TensorArgDef &argument, bool is_output) {
            auto take = [&](Tensor *tensor) {
                return is_output ? call.output(tensor) : call.input(tensor);
            };
            if (argument.type_index == typeid(paddle::optional<Tensor>)) {
                auto &given = *static_cast<paddle::optional<Tensor> *>(*word);
                *word = given ? &optionals.emplace_back(*take(&*given)) : *word;
            } else if (argument.type_index == typeid(Tensor) ||
                       argument.type_index == typeid(Tensor *)) {
                *word = take(static_cast<Tensor *>(*word));
            } else {
                *word = &lists.emplace_back(*static_cast<std::vector<Tensor *> *>(*word));
                for (Tensor *&item : lists.back())
                    item = take(item);
            }
            word++;
        };
        for (const auto &input : kernel.args_def().input_defs())
            widen(input, false);
        for (const auto &attribute : kernel.args_def().attribute_defs())
            word += attribute.type_index != phi::AttributeType::FLOAT32 &&
                    attribute.type_index != phi::AttributeType::FLOAT64;
        for (const auto &output : kernel.args_def().output_defs())
            widen(output, true);
        kernel.GetVariadicKernelFn<decltype(&enter<0>)>()(words[W]..., f[0], f[1], f[2], f[3], f[4],
                                                          f[5], f[6], f[7]);
        call.finish();
    }

    static inline std::vector<Twin> twins;

    template <size_t N>
    static void enter(Word<W>... words, double a, double b, double c, double d, double e, double f,
                      double g, double h) {
        run(twins[N], {words...}, {a, b, c, d, e, f, g, h});
    }

    template <size_t... N> static void *add(const Twin &twin, std::index_sequence<N...>) {
        twins.push_back(twin);
        return std::array{reinterpret_cast<void *>(enter<N>)...}.at(twins.size() - 1);
    }
};

template <size_t... W> Eager<W...> eager_of(std::index_sequence<W...>);
using AnyEager = decltype(eager_of(std::make_index_sequence<32>()));

void offer(const std::string &name, phi::Kernel kernel, DataType dtype) {
    auto backend = static_cast<phi::Backend>(
        static_cast<size_t>(phi::Backend::NUM_BACKENDS) +
        phi::CustomRegisteredDeviceMap::Instance().GetOrRegisterGlobalDeviceTypeId(device_name()));
    auto move = [&](phi::TensorArgDef &argument) {
        argument.backend = argument.backend == phi::Backend::CPU ? backend : argument.backend;
        argument.dtype = argument.dtype == DataType::FLOAT32 ? dtype : argument.dtype;
    };
    for (auto &input : kernel.mutable_args_def()->input_defs())
        move(input);
    if (name != "memcpy_d2h")
        for (auto &output : kernel.mutable_args_def()->output_defs())
            move(output);
    phi::KernelFactory::Instance().kernels()[name][{backend, phi::DataLayout::ALL_LAYOUT, dtype}] =
        kernel;
}

phi::Kernel cpu_kernel(const std::string &name) {
    return phi::KernelFactory::Instance().SelectKernel(
        name, {phi::Backend::CPU, phi::DataLayout::ALL_LAYOUT, DataType::FLOAT32});
}

void offer_twin(const std::string &name) {
    const phi::Kernel cpu = cpu_kernel(name);
    const char *lacking = std::getenv("TOY_DEVICE_LACKS");
    if (!cpu.IsValid() || (lacking && name == lacking))
        return;
    const Twin twin{name, cpu};
    phi::Kernel kernel([twin](phi::KernelContext *context) { run_in_context(twin, context); },
                       AnyEager::add(twin, std::make_index_sequence<64>()));
    *kernel.mutable_args_def() = cpu.args_def();
    for (DataType dtype : {DataType::FLOAT32, DataType::FLOAT16, DataType::BFLOAT16})
        offer(name, kernel, dtype);
}

void assign(const phi::DeviceContext &device, const Tensor &from, Tensor *to) {
    to->Resize(from.dims());
    to->meta_.dtype = from.dtype();
    copy_values(from, to, device);
}

// Only a GPU has the real kernel. This one gives zeros.
void offer_blank(const std::string &name, int output_count) {
    phi::Kernel blank(
        [](phi::KernelContext *context) {
            context->OutputRangeAt(0);
            for (phi::TensorBase *output : context->outputs_) {
                if (!output || output->numel() <= 0)
                    continue;
                void *data = context->dev_ctx_->Alloc(output, DataType::FLOAT32);
                std::memset(data, 0, output->numel() * sizeof(float));
            }
        },
        nullptr);
    phi::KernelArgsDef *arguments = blank.mutable_args_def();
    for (int i = 0; i < 32; i++) {
        arguments->AppendInput(phi::Backend::ALL_BACKEND, phi::DataLayout::ALL_LAYOUT,
                               DataType::FLOAT32, typeid(Tensor));
        if (i < output_count)
            arguments->AppendOutput(phi::Backend::CPU, phi::DataLayout::ALL_LAYOUT,
                                    DataType::FLOAT32, typeid(Tensor *));
    }
    offer(name, blank, DataType::FLOAT32);
}

// A program needs these to move tensors for the ops that fall back.
void offer_copy(const std::string &name) {
    phi::Kernel copy(
        [name](phi::KernelContext *context) {
            auto *cpu = phi::DeviceContextPool::Instance().Get(phi::CPUPlace());
            assign(name == "memcpy_d2h" ? *cpu : *context->dev_ctx_,
                   *static_cast<const Tensor *>(context->inputs_[0]),
                   static_cast<Tensor *>(context->outputs_[0]));
        },
        reinterpret_cast<void *>(assign));
    *copy.mutable_args_def() = cpu_kernel(name).args_def();
    for (DataType dtype : {DataType::FLOAT32, DataType::FLOAT16, DataType::BFLOAT16, DataType::BOOL,
                           DataType::INT32, DataType::INT64})
        offer(name, copy, dtype);
}

template <typename... Arguments> C_Status succeed(Arguments...) {
    return C_SUCCESS;
}

C_Status copy(C_Device, void *to, const void *from, size_t size) {
    std::memcpy(to, from, size);
    return C_SUCCESS;
}

void describe_memory(C_DeviceInterface *device) {
    device->device_memory_allocate = [](C_Device, void **memory, size_t size) {
        *memory = std::malloc(size);
        return *memory ? C_SUCCESS : C_FAILED;
    };
    device->device_memory_deallocate = [](C_Device, void *memory, size_t) {
        std::free(memory);
        return C_SUCCESS;
    };
    device->device_memory_stats = [](C_Device, size_t *total, size_t *available) {
        *total = *available = 1 << 28;
        return C_SUCCESS;
    };
    device->device_min_chunk_size = [](C_Device, size_t *size) {
        *size = 64;
        return C_SUCCESS;
    };
    device->memory_copy_h2d = device->memory_copy_d2h = device->memory_copy_d2d = copy;
}

} // namespace

void InitPlugin(CustomRuntimeParams *parameters) {
    PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(parameters);
    parameters->device_type = const_cast<char *>(device_name());
    parameters->sub_device_type = const_cast<char *>("v1");

    C_DeviceInterface *device = parameters->interface;
    device->get_device_count = [](size_t *count) {
        *count = 1;
        return C_SUCCESS;
    };
    device->get_device_list = [](size_t *ids) {
        ids[0] = 0;
        return C_SUCCESS;
    };
    device->get_device = [](C_Device current) {
        current->id = 0;
        return C_SUCCESS;
    };
    device->set_device = device->synchronize_device = succeed;
    device->create_stream = succeed;
    device->destroy_stream = device->synchronize_stream = succeed;
    device->stream_wait_event = succeed;
    device->create_event = succeed;
    device->record_event = succeed;
    device->destroy_event = device->synchronize_event = succeed;
    describe_memory(device);

    std::istringstream ops(OPS);
    for (std::string op; ops >> op;) {
        offer_twin(op);
        offer_twin(op + "_grad");
    }
    for (const char *name : {"assign", "assign_raw", "memcpy_d2h", "memcpy_h2d"})
        offer_copy(name);
    offer_blank("fused_attention", 20);
    offer_blank("fused_attention_grad", 21);
    offer_blank("fused_feedforward", 11);
    offer_blank("fused_feedforward_grad", 9);
}
