/* Decides, for each call in PyTorch's dispatcher and each named scope, how the shim sees it:
 * through the observer, by the direct path, or not at all. State is per thread.
 *
 * It wraps getStepCallbacksUnlessEmpty, so that an op's helpers skip the observers' slow path. */
#ifndef SHIM_TORCH_OBSERVER_FILTER_H
#define SHIM_TORCH_OBSERVER_FILTER_H

/* Registers the callbacks for good. Call it once, inside dlopen, after abi_probe has passed.
 * `library` holds the Python bindings. */
void observer_filter_start(const char *library);

#endif
