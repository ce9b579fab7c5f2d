/* Counts PyTorch's ops, each once, as it reaches its kernel. State is per thread. */
#ifndef SHIM_TORCH_OBSERVER_H
#define SHIM_TORCH_OBSERVER_H

/* Registers the callbacks for good. Call it once, after abi_probe has passed. */
void observer_start(void);

#endif
