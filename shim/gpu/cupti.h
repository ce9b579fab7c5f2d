/* Everything that the shim assumes about CUPTI, from CUDA 11.8 to 13. It compiles without NVIDIA's
 * headers; tests/helpers/programs/cupti_layouts.c checks this file against them.
 * `cupti` is written once, by cupti_bind. Each function returns 0 for success. */
#ifndef SHIM_GPU_CUPTI_H
#define SHIM_GPU_CUPTI_H

#include "common/base/error.h"

/* What cuptiGetVersion gives. */
enum {
    CUDA_11_8 = 18,
    CUDA_12_2 = 20,
    CUDA_12_9 = 27,              /* before it, handing CUPTI no buffer crashes it */
    CUDA_13_0_UPDATE_1 = 130001, /* before it, ending the tracing of kernels can deadlock */
    CUDA_14 = 140000,
};

enum {
    DOMAIN_DRIVER = 1,
    DOMAIN_STATE = 6,
    CALLBACK_FATAL_ERROR = 1,
    SITE_ENTER = 0,
    KIND_DRIVER_CALL = 4,
    KIND_CONCURRENT_KERNEL = 10,
    FLUSH_FORCED = 1,
    ERROR_OTHER_SUBSCRIBER = 39,
};

/* The driver's functions that launch kernels. A runtime launch calls one, with the same id. */
#define LAUNCH_CALLBACKS(X)                                                                        \
    X(cuLaunchKernel, 307)                                                                         \
    X(cuLaunchKernel_ptsz, 442)                                                                    \
    X(cuLaunchCooperativeKernel, 477)                                                              \
    X(cuLaunchCooperativeKernel_ptsz, 478)                                                         \
    X(cuLaunchCooperativeKernelMultiDevice, 480)                                                   \
    X(cuGraphLaunch, 514)                                                                          \
    X(cuGraphLaunch_ptsz, 515)                                                                     \
    X(cuLaunchKernelEx, 652)                                                                       \
    X(cuLaunchKernelEx_ptsz, 653)

#define AS_ENUM(name, id) CALLBACK_##name = (id),
enum { LAUNCH_CALLBACKS(AS_ENUM) };
#undef AS_ENUM

/* The start of CUpti_CallbackData. */
struct cupti_call {
    uint32_t site;
    char unread[60];
    uint32_t correlation_id;
};

/* The start of CUpti_ActivityKernel8 to 13. Their sizes differ, so only CUPTI steps to the next. */
struct cupti_kernel {
    uint32_t kind;
    char unread_1[12];
    uint64_t start_ns, end_ns;
    char unread_2[60];
    uint32_t correlation_id;
    char unread_3[8];
    const char *name; /* mangled; it belongs to CUPTI */
    char unread_4[44];
    uint32_t graph_id;
};

typedef void cupti_callback(void *user_data, uint32_t domain, uint32_t id, const void *data);
typedef void cupti_buffer_request(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_buffer_return(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used);

extern struct cupti {
    uint32_t version;
    int (*subscribe)(void **subscriber, cupti_callback *callback, void *user_data);
    int (*unsubscribe)(void *subscriber);
    int (*enable_callback)(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id);
    int (*register_buffers)(cupti_buffer_request *request, cupti_buffer_return *complete);
    int (*enable)(uint32_t kind);
    int (*disable)(uint32_t kind);
    int (*flush)(uint32_t flags);
    int (*next_record)(uint8_t *buffer, size_t used, const struct cupti_kernel **record);
    int (*take_dropped)(void *context, uint32_t stream, size_t *dropped);
    int (*describe_error)(int code, const char **name);
    int (*record_driver_call)(uint32_t id, uint8_t enable); /* NULL before CUDA 12.5 */
} cupti;

/* Makes a call such as flush(0), unless cupti_forbid has been called. */
#define CUPTI_CALL(call) (cupti_park_if_forbidden(), cupti.call)

/* CUPTI's exit handlers are about to run. From now on, a thread that comes to use CUPTI or its
 * memory sleeps until the process is gone. Waits a moment for a use that has begun. */
void cupti_forbid(void);
void cupti_park_if_forbidden(void);

/* It follows "CUPTI could not" in a message. */
#define CUPTI_START "start, as happens with no NVIDIA driver or too old a one"

/* Finds the process's own libcupti, or else loads the one that goes with its CUDA runtime.
 * `chosen` overrides that, and may be empty. The library stays loaded for good. */
int cupti_bind(const char *chosen, struct error *error);

#endif
