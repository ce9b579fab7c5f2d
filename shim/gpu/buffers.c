#include "shim/gpu/buffers.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    BUFFER_SIZE = 1 << 20, /* about 4,800 kernels */
    BUFFERS_MAX = 128,     /* from CUDA 13, each thread that launches holds one */
    BUFFERS_KEPT = 4,
    LAST_RESORT_SIZE = 64 << 10,
};

enum buffer_state { VACANT, IN_HAND, LENT, BACK };

static struct slot {
    atomic_int state;
    _Atomic(uint8_t *) memory; /* allocated by itself: Paddle's profiler frees what it is handed */
    size_t used;
} slots[BUFFERS_MAX];

static atomic_bool ran_out;

static bool move(struct slot *slot, int from, enum buffer_state to) {
    return atomic_compare_exchange_strong(&slot->state, &from, to);
}

static uint8_t *lend_from_pool(void) {
    for (struct slot *slot = slots; slot < slots + BUFFERS_MAX; slot++) {
        if (!move(slot, VACANT, IN_HAND))
            continue;
        uint8_t *memory = slot->memory ? slot->memory : malloc(BUFFER_SIZE);
        slot->memory = memory;
        slot->state = memory ? LENT : VACANT;
        return memory;
    }
    return NULL;
}

void buffers_lend(uint8_t **buffer, size_t *size, size_t *most_records) {
    /* For a CUPTI that would crash without one. Nobody reads it, and tracing is about to stop. */
    static _Alignas(8) uint8_t last_resort[LAST_RESORT_SIZE];
    int saved_errno = errno;
    *buffer = lend_from_pool();
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
    if (!*buffer)
        ran_out = true;
    if (!*buffer && cupti.version < CUDA_12_9) {
        *buffer = last_resort;
        *size = sizeof last_resort;
    }
    errno = saved_errno;
}

/* A buffer that is not ours is left alone. */
void buffers_take_back(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    for (struct slot *slot = slots; buffer && slot < slots + BUFFERS_MAX; slot++) {
        if (slot->memory == buffer && move(slot, LENT, IN_HAND)) {
            slot->used = used <= BUFFER_SIZE ? used : 0;
            slot->state = BACK;
            return;
        }
    }
}

size_t buffers_drain(void (*read)(const struct cupti_kernel *kernel)) {
    size_t count = 0;
    for (struct slot *slot = slots; slot < slots + BUFFERS_MAX; slot++) {
        if (!move(slot, BACK, IN_HAND))
            continue;
        const struct cupti_kernel *record = NULL;
        while (read && slot->used && cupti.next_record(slot->memory, slot->used, &record) == 0)
            if (record->kind == KIND_CONCURRENT_KERNEL)
                read(record);
        if (slot >= slots + BUFFERS_KEPT)
            free(atomic_exchange(&slot->memory, NULL));
        slot->state = VACANT;
        count++;
    }
    return count;
}

bool buffers_ran_out(void) {
    return ran_out;
}
