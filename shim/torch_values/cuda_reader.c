#include "shim/torch_values/cuda_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#include "shim/gpu/gpu.h"
#include "shim/graphs/captures.h"
#include "shim/libraries.h"
#include "shim/torch/abi.h"

/* From CUDA's driver_types.h. */
enum {
    DEVICE_TO_HOST = 2,
    NOT_READY = 600,
    EVENT_WITHOUT_TIMING = 2,
    HOST_ALLOC_PORTABLE = 1,
    CAPTURE_MODE_RELAXED = 2
};

enum { EXIT_WAIT_MS = 100 };

static struct {
    int (*allocate)(void **memory, size_t size, unsigned flags);
    int (*copy)(void *to, const void *from, size_t size, int direction, void *stream);
    int (*create_event)(void **event, unsigned flags);
    int (*record_event)(void *event, void *stream);
    int (*query_event)(void *event), (*destroy_event)(void *event);
    int (*is_capturing)(void *stream, int *status);
    int (*exchange_capture_mode)(int *mode), (*get_device)(int *device);
    int (*take_error)(void);

    struct torch_stream (*current_stream)(int8_t device);
    void *(*stream_handle)(const struct torch_stream *stream);
    int8_t (*enter_device)(int8_t device);
    int (*leave_device)(int8_t device);
    object_return (*sum)(object_place result, const void *tensor,
                         struct torch_optional_ints dimensions, bool keeps_dimensions,
                         uint16_t dtype);
    int (*delete_tensor)(void *tensor);
    void *(*operator_new)(size_t size);
} cuda;

static atomic_bool works, is_exiting;
static pid_t owner; /* of the pinned memory */

void cuda_reader_prepare(void) {
    static const struct {
        void *function;
        const char *symbol;
    } wanted[] = {
        {&cuda.allocate, "cudaHostAlloc"},
        {&cuda.copy, "cudaMemcpyAsync"},
        {&cuda.create_event, "cudaEventCreateWithFlags"},
        {&cuda.record_event, "cudaEventRecord"},
        {&cuda.query_event, "cudaEventQuery"},
        {&cuda.destroy_event, "cudaEventDestroy"},
        {&cuda.is_capturing, "cudaStreamIsCapturing"},
        {&cuda.exchange_capture_mode, "cudaThreadExchangeStreamCaptureMode"},
        {&cuda.get_device, "cudaGetDevice"},
        {&cuda.take_error, "cudaGetLastError"},
        {&cuda.current_stream, ABI_CURRENT_STREAM_SYMBOL},
        {&cuda.stream_handle, ABI_STREAM_HANDLE_SYMBOL},
        {&cuda.enter_device, ABI_ENTER_DEVICE_SYMBOL},
        {&cuda.leave_device, ABI_LEAVE_DEVICE_SYMBOL},
        {&cuda.sum, ABI_CUDA_SUM_SYMBOL},
        {&cuda.delete_tensor, ABI_DELETE_TENSOR_SYMBOL},
        {&cuda.operator_new, "_Znwm"},
    };
    const char *library = library_matching(ABI_CUDA_FILE);
    bool has_all = library != NULL;
    for (size_t i = 0; has_all && i < COUNT_OF(wanted); i++)
        has_all = library_bind(wanted[i].function, library_import(library, wanted[i].symbol));
    works = has_all;
}

bool cuda_reader_is_ready(void) {
    return works && !is_exiting && !captures_are_open();
}

static int result_of(int error) {
    if (!error)
        return 0;
    cuda.take_error();
    if (error == NOT_READY)
        return -EAGAIN;
    works = false;
    return -EIO;
}

static int enter(int device) {
    const int outer = (uint8_t)cuda.enter_device((int8_t)device);
    return outer == device ? -1 : outer;
}

static void leave(int outer) {
    if (outer >= 0)
        cuda.leave_device((int8_t)outer);
}

/* Another library may be capturing it, and then it must not be used. */
static int find_stream(int device, void **stream) {
    const struct torch_stream current = cuda.current_stream((int8_t)device);
    int is_capturing = 0;
    *stream = cuda.stream_handle(&current);
    if (cuda.is_capturing(*stream, &is_capturing)) {
        cuda.take_error();
        return -EBUSY;
    }
    return is_capturing ? -EBUSY : 0;
}

/* The runtime takes itself down in a handler that it registered earlier, and so runs later. */
static void settle_at_exit(void) {
    is_exiting = true;
    for (int waited_ms = 0; owner == getpid() && looks_settle() && waited_ms < EXIT_WAIT_MS;
         waited_ms++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    works = false;
}

/* In the relaxed mode, neither this nor a query can spoil a capture that any thread has begun. */
static int allocate(void **memory, size_t size, int device) {
    int outer = enter(device), mode = CAPTURE_MODE_RELAXED;
    cuda.exchange_capture_mode(&mode);
    const int result = result_of(cuda.allocate(memory, size, HOST_ALLOC_PORTABLE));
    cuda.exchange_capture_mode(&mode);
    leave(outer);
    if (!result) {
        owner = getpid();
        atexit(settle_at_exit);
    }
    return result;
}

static int copy(void *to, const void *from, size_t size, int device) {
    const int outer = enter(device);
    void *stream;
    int result = find_stream(device, &stream);
    if (!result)
        result = result_of(cuda.copy(to, from, size, DEVICE_TO_HOST, stream));
    leave(outer);
    return result;
}

static THREAD_LOCAL uint32_t job_op;

static void hide_own_work(void) {
    job_op = tracing_op;
    gpu_set_row(TRACING_OWN_ROW);
    abi.enable_observers(false);
}

static void show_work(void) {
    abi.enable_observers(true);
    tracing_op = job_op;
}

/* The unwinder calls this if the sum throws, as it does when the device's memory is full. PyTorch
 * catches what its observers throw. */
static __attribute__((used)) _Unwind_Reason_Code on_unwind(int version, _Unwind_Action actions) {
    (void)version;
    if (actions & _UA_CLEANUP_PHASE) {
        works = false;
        show_work();
    }
    return _URC_CONTINUE_UNWIND;
}

static __attribute__((noinline)) const void **launch_sum(const void *tensor) {
    ON_UNWIND(on_unwind);
    hide_own_work();
    const void **result = (const void **)cuda.operator_new(sizeof *result);
    CALL_FOR_OBJECT(cuda.sum, (void *)result, (const void *)&tensor,
                    (struct torch_optional_ints){0}, false, TORCH_SOME_DTYPE(TORCH_FLOAT32));
    show_work();
    return result;
}

/* Only from an observer. PyTorch's allocator reuses the result's memory in the stream's order. */
static int sum(float *to, const struct view *view) {
    const int outer = enter(view->device);
    int result = find_stream(view->device, &(void *){NULL});
    leave(outer);
    if (result)
        return result;
    const void **total = launch_sum(view->tensor);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the storage's own pointer
    result =
        copy(to, (const void *)abi_storage_data(abi_tensor_in(*total)), sizeof *to, view->device);
    cuda.delete_tensor((void *)total);
    return result;
}

/* The device has been entered. */
static int mark(void **event, int device) {
    void *stream, *made = NULL;
    int result = find_stream(device, &stream);
    if (!result)
        result = result_of(cuda.create_event(&made, EVENT_WITHOUT_TIMING));
    if (!result)
        result = result_of(cuda.record_event(made, stream));
    *event = result ? NULL : made;
    return result;
}

/* With another device current, the runtime might make a context there. */
static int check(void *event, int device) {
    int current = device, mode = CAPTURE_MODE_RELAXED;
    if (!works || result_of(cuda.get_device(&current)))
        return -EIO;
    if (current != device)
        return is_exiting ? -EIO : -EAGAIN;
    cuda.exchange_capture_mode(&mode);
    int result = result_of(cuda.query_event(event));
    if (!result)
        result = result_of(cuda.destroy_event(event));
    cuda.exchange_capture_mode(&mode);
    return result;
}

const struct device_reader cuda_reader = {allocate, copy, sum, mark, enter, leave, check};
