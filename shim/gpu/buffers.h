/* The buffers that CUPTI fills with records.
 *
 * CUPTI calls the first two on any thread, perhaps with a lock of its own held, so they take none
 * and read nothing. The collector's thread alone drains. */
#ifndef SHIM_GPU_BUFFERS_H
#define SHIM_GPU_BUFFERS_H

#include "shim/gpu/cupti.h"

cupti_buffer_request buffers_lend;
cupti_buffer_return buffers_take_back;

/* Calls `read` for each kernel in the buffers that are back.
 * With NULL it only takes them back, and makes no call into CUPTI. */
void buffers_drain(void (*read)(const struct cupti_kernel *kernel));

/* How often CUPTI has asked for a buffer or returned one. */
uint64_t buffers_exchange_count(void);

/* More kernels than CUPTI can record before it must ask for another buffer. */
uint64_t buffers_room(void);

/* Whether a request has gone beyond the limit, or found no memory. */
bool buffers_ran_out(void);

#endif
