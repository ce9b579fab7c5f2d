#include "shim/torch/measure.h"

#include "shim/recorder.h"

enum { LIST_DEPTH_MAX = 2 /* all_gather takes lists of lists */ };

static inline void add_device(struct input_summary *summary, int device_type) {
    if (device_type != TORCH_DEVICE_CPU && summary->device_type != TORCH_DEVICE_META)
        summary->device_type = device_type;
}

static inline void add_tensor(struct input_summary *summary, const struct torch_tensor *tensor) {
    summary->keys |= tensor->keys;
    if (RARELY(abi_is_python_scalar(tensor))) {
        summary->has_python_scalar = true;
        summary->operands.has_python_float |= tensor->scalar_type == TORCH_FLOAT64;
        return;
    }
    summary->first = summary->first ? summary->first : tensor;
    add_device(summary, tensor->device_type);
    struct torch_scalar_type type = torch_scalar_type(tensor->scalar_type);
    summary->bytes += (wide_count)(uint64_t)tensor->numel * type.size;
    summary->has_unknown_size |= !type.size;
    torch_operands_add(&summary->operands, type.dtype, type.is_complex,
                       tensor->dim || (tensor->keys & abi.shapeless_keys));
}

static void add_list(struct input_summary *summary, struct torch_values list, int depth) {
    /* A list holds one type, so its first item tells whether it is worth walking. */
    if (!list.count || list.items[0].tag == abi.int_tag)
        return;
    for (size_t i = 0; i < list.count; i++) {
        const struct torch_tensor *tensor = abi_tensor(&list.items[i]);
        if (tensor)
            add_tensor(summary, tensor);
        else if (depth < LIST_DEPTH_MAX)
            add_list(summary, abi_list(&list.items[i]), depth + 1);
    }
}

void measure_inputs(const struct torch_op *op, struct torch_values all,
                    struct input_summary *summary) {
    size_t count = all.count > op->out_count ? all.count - op->out_count : all.count;
    *summary = (struct input_summary){.inputs = {all.items, count}};
    for (size_t i = 0; i < count; i++) {
        const struct torch_value *value = &all.items[i];
        const struct torch_tensor *tensor = abi_tensor(value);
        if (USUALLY(tensor)) {
            add_tensor(summary, tensor);
        } else if (RARELY(value->tag == abi.list_tag)) {
            add_list(summary, abi_list(value), 1);
        } else if (RARELY(value->tag == abi.device_tag)) {
            add_device(summary, value->as.device_type);
            /* Tensor options are always (dtype, layout, device, pin_memory). */
            summary->dtype_argument = i >= 2 ? value - 2 : NULL;
        }
    }
    /* An out= tensor is no input, but it takes part in dispatch. */
    for (size_t i = count; RARELY(i < all.count); i++) {
        const struct torch_tensor *tensor = abi_tensor(&all.items[i]);
        if (tensor) {
            summary->keys |= tensor->keys;
            add_device(summary, tensor->device_type);
        }
    }
}

static enum dtype default_dtype(void) {
    return torch_dtype(abi.default_scalar_type());
}

static struct torch_arg read_arg(const void *items, size_t index) {
    const struct torch_value *value = (const struct torch_value *)items + index;
    const struct torch_tensor *tensor = abi_tensor(value);
    struct torch_arg arg = TORCH_NO_ARG;
    if (tensor) {
        arg.is_tensor = true;
        arg.dtype = torch_dtype(tensor->scalar_type);
        arg.element_size = torch_scalar_type(tensor->scalar_type).size;
        arg.sizes = tensor->keys & abi.shapeless_keys ? NULL : abi_sizes(tensor);
        arg.dim = tensor->dim;
    } else {
        struct torch_values list = abi_list(value);
        arg.flag = abi_bool(value);
        arg.integer = abi_int(value, -1);
        arg.list = (struct torch_args){list.items, 0, list.count, read_arg};
    }
    return arg;
}

static enum dtype compute_dtype(const struct torch_op *op, const struct input_summary *summary,
                                struct torch_args inputs) {
    if (USUALLY(summary->first))
        return torch_call_dtype(&op->rule, inputs, &summary->operands, default_dtype);
    int64_t fallback = op->rule.traits & OP_MAKES_FLOATS ? abi.default_scalar_type() : -1;
    return torch_dtype(abi_int(summary->dtype_argument, fallback));
}

/* The recorder tells strings apart by address. */
static const char no_text[] = "";

void measure_call(const struct torch_op *op, const struct input_summary *summary,
                  struct row_key *key, struct work *work) {
    const struct torch_args inputs = {summary->inputs.items, 0, summary->inputs.count, read_arg};
    *key = (struct row_key){
        .name = op->name,
        .context = no_text,
        .device = abi_device_name(summary->device_type),
        .kind = ROW_OP,
        .op_class = op->rule.op_class,
        .dtype = compute_dtype(op, summary, inputs),
    };
    *work = (struct work){.bytes = summary->bytes};
    if (RARELY(summary->has_unknown_size) || RARELY(summary->keys & abi.shapeless_keys))
        *work = (struct work){.unknown = UNKNOWN_BYTES};
    wide_count flops = 0;
    if (torch_call_flops(&op->rule, inputs, &flops))
        work->flops = flops;
    else
        work->unknown |= UNKNOWN_FLOPS;
}

static void record_cast(const struct torch_value *source_value, int64_t to,
                        const struct row_key *call) {
    const struct torch_tensor *source = abi_tensor(source_value);
    if (!source || to < 0 || to == source->scalar_type || abi_is_python_scalar(source))
        return;
    struct torch_scalar_type from = torch_scalar_type(source->scalar_type);
    struct row_key key = *call;
    key.name = no_text;
    key.kind = ROW_CAST;
    key.op_class = CLASS_CAST;
    key.dtype = from.dtype;
    key.to_dtype = torch_dtype(to);
    struct work work = {.unknown = UNKNOWN_FLOPS};
    if (from.size && !(source->keys & abi.shapeless_keys))
        work.bytes = (wide_count)(uint64_t)source->numel * from.size;
    else
        work.unknown |= UNKNOWN_BYTES;
    recorder_count(&key, &work);
}

static void record_copy(const struct torch_value *destination_value,
                        const struct torch_value *source, const struct row_key *call) {
    const struct torch_tensor *destination = abi_tensor(destination_value);
    if (destination)
        record_cast(source, destination->scalar_type, call);
}

void measure_record_casts(const struct torch_op *op, const struct input_summary *summary,
                          const struct row_key *key) {
    const struct torch_value *first = abi_at(summary->inputs, 0);
    const struct torch_value *second = abi_at(summary->inputs, 1);
    if (op->rule.traits & OP_CONVERTS) {
        record_cast(first, abi_int(second, -1), key);
    } else if (op->rule.traits & OP_COPIES) {
        record_copy(first, second, key);
        struct torch_values destinations = abi_list(first), sources = abi_list(second);
        for (size_t i = 0; i < destinations.count; i++)
            record_copy(abi_at(destinations, i), abi_at(sources, i), key);
    }
}

bool measure_alike(const struct torch_op *op, struct torch_values a, struct torch_values b) {
    struct input_summary summaries[2];
    struct row_key keys[2];
    struct work works[2];
    for (size_t i = 0; i < 2; i++) {
        measure_inputs(op, i ? b : a, &summaries[i]);
        measure_call(op, &summaries[i], &keys[i], &works[i]);
    }
    return summaries[0].keys == summaries[1].keys && keys[0].device == keys[1].device &&
           keys[0].dtype == keys[1].dtype && works[0].flops == works[1].flops &&
           works[0].bytes == works[1].bytes && works[0].unknown == works[1].unknown;
}

bool measure_any_requires_grad(const struct input_summary *summary) {
    for (size_t i = 0; i < summary->inputs.count; i++) {
        const struct torch_tensor *tensor = abi_tensor(&summary->inputs.items[i]);
        if (tensor && abi_requires_grad(tensor))
            return true;
    }
    return false;
}
