/* PyTorch's tensors as looks take them. Any thread. */
#ifndef SHIM_TORCH_VALUES_TENSOR_VIEWS_H
#define SHIM_TORCH_VALUES_TENSOR_VIEWS_H

#include "shim/health/looks.h"
#include "shim/torch/abi.h"

/* Whether the values on this type of device can be read now. */
bool views_reach(int device_type);

/* False unless it is a plain floating tensor with elements that can be read. `tensor` may be NULL.
 */
bool view_of(const struct torch_tensor *tensor, struct view *view);

/* The same, but only if its elements fill a row of memory. */
static inline bool dense_view_of(const struct torch_tensor *tensor, struct view *view) {
    return view_of(tensor, view) && view->is_dense;
}

#endif
