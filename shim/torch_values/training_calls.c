#include "shim/torch_values/training_calls.h"

#include "shim/elf_imports.h"
#include "shim/health/losses.h"
#include "shim/health/scalers.h"
#include "shim/libraries.h"
#include "shim/torch/budget_rest.h"
#include "shim/torch/direct.h"
#include "shim/torch_values/tensor_views.h"

/* An at::Tensor is one pointer, and is passed by its address. */
typedef const void *const *tensor_argument;
typedef object_return unary_op(object_place result, tensor_argument tensor);

static struct {
    void (*unscale)(const void *list, size_t count, void *found_infinity, const void *inverse);
    void *(*update_scale)(tensor_argument scale, void *tracker, tensor_argument found_infinity,
                          double growth, double backoff, int64_t interval);
    object_return (*ones_like)(object_place result, tensor_argument tensor, uintptr_t dtype,
                               uintptr_t layout, uintptr_t device, uintptr_t is_pinned,
                               uintptr_t memory_format);
    unary_op *is_finite, *is_nan, *item;
    double (*item_as_double)(tensor_argument tensor);
} real;

static const struct torch_tensor *tensor_at(tensor_argument argument) {
    return abi_defined_tensor(*argument);
}

/* A loss is one number that has gradients. */
static bool is_loss(const struct torch_tensor *tensor) {
    return tensor && tensor->numel == 1 && abi_requires_grad(tensor) && abi.backward_pass_id() < 0;
}

/* This is how backward() makes the first gradient. */
STATIC_OBJECT_HOOK(on_ones_like, object_place place, tensor_argument tensor, uintptr_t dtype,
                   uintptr_t layout, uintptr_t device, uintptr_t is_pinned,
                   uintptr_t memory_format) {
    struct view loss, one;
    void *result = object_address(place);
    CALL_FOR_OBJECT(real.ones_like, result, tensor, dtype, layout, device, is_pinned,
                    memory_format);
    if (is_loss(tensor_at(tensor)) && view_of(tensor_at(tensor), &loss))
        losses_saw_backward(&loss, loss.reader && view_of(tensor_at(result), &one) ? &one : NULL,
                            abi.next_node_number());
    return object_made(result);
}

static object_return test_loss(unary_op *test, void *result, tensor_argument tensor) {
    struct view loss;
    CALL_FOR_OBJECT(test, result, tensor);
    if (is_loss(tensor_at(tensor)) && view_of(tensor_at(tensor), &loss))
        losses_saw_read(&loss, abi.next_node_number());
    return object_made(result);
}

STATIC_OBJECT_HOOK(on_is_finite, object_place result, tensor_argument tensor) {
    return test_loss(real.is_finite, object_address(result), tensor);
}

STATIC_OBJECT_HOOK(on_is_nan, object_place result, tensor_argument tensor) {
    return test_loss(real.is_nan, object_address(result), tensor);
}

/* The job has waited for the number, so it is at hand whatever the device. */
static void saw_number(const struct torch_tensor *tensor, double number) {
    if (!__builtin_isfinite(number) && is_loss(tensor))
        losses_saw_read(&(struct view){{(const char *)&number, 1, DTYPE_FP64},
                                       .is_dense = true,
                                       .key = abi_storage(tensor)},
                        abi.next_node_number());
}

STATIC_OBJECT_HOOK(on_item, object_place place, tensor_argument argument) {
    const struct torch_tensor *tensor = tensor_at(argument);
    struct torch_scalar *result = object_address(place);
    CALL_FOR_OBJECT(real.item, result, argument);
    if (tensor && dtype_is_floating(torch_dtype(tensor->scalar_type)) &&
        !(tensor->keys & (abi.unwrapping_keys | abi.fake_keys)))
        saw_number(tensor, result->real);
    return object_made(result);
}

static double on_item_as_double(tensor_argument argument) {
    const double number = real.item_as_double(argument);
    saw_number(tensor_at(argument), number);
    return number;
}

static void on_unscale(const void *list, size_t count, void *found_infinity, const void *inverse) {
    budget_rest_saw_scaler();
    real.unscale(list, count, found_infinity, inverse);
}

static void *on_update_scale(tensor_argument scale, void *tracker, tensor_argument found_infinity,
                             double growth, double backoff, int64_t interval) {
    struct view skipped, new_scale;
    budget_rest_saw_scaler();
    void *result = real.update_scale(scale, tracker, found_infinity, growth, backoff, interval);
    if (view_of(tensor_at(found_infinity), &skipped) && view_of(tensor_at(scale), &new_scale))
        scalers_saw_step(&skipped, &new_scale);
    return result;
}

static struct redirect redirects[] = {
    {WRAP(ABI_UNSCALE_SYMBOL, on_unscale, real.unscale), .is_required = true},
    {WRAP(ABI_UPDATE_SCALE_SYMBOL, on_update_scale, real.update_scale), .is_required = true},
    {WRAP(ABI_ONES_LIKE_SYMBOL, on_ones_like, real.ones_like)},
    {WRAP(ABI_UNARY_SYMBOL("8isfinite"), on_is_finite, real.is_finite)},
    {WRAP(ABI_UNARY_SYMBOL("5isnan"), on_is_nan, real.is_nan)},
    {WRAP(ABI_ITEM_SYMBOL, on_item, real.item)},
    {WRAP(ABI_ITEM_AS_DOUBLE_SYMBOL, on_item_as_double, real.item_as_double)},
    {0},
};

bool training_calls_has_scaler(const char *library) {
    return !imports_find_missing(library, redirects);
}

/* An optimizer may read a number for each weight, so that call keeps the direct path. */
void training_calls_watch(const char *library) {
    const void *direct = direct_entry(ABI_ITEM_SYMBOL);
    if (imports_redirect(library, library, redirects) == 0 && direct)
        library_bind((void *)&real.item, direct);
}
