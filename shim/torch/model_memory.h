/* Adds up the weights, gradients and optimizer state of the modules and optimizers that the running
 * Python code can name, by dtype, and notes the largest sum so far. It only reads, and runs no
 * Python. Any thread. */
#ifndef SHIM_TORCH_MODEL_MEMORY_H
#define SHIM_TORCH_MODEL_MEMORY_H

/* It looks now, or when this thread has the GIL back. */
void model_memory_measure(void);

/* A job that never takes a step has weights too. Its first products may come before its model, even
 * from an import, so this looks until it finds one: at each at first, and then ever more rarely. */
void model_memory_saw_product(void);

#endif
