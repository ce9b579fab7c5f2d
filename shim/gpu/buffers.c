#include "shim/gpu/buffers.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "shim/attributes.h"

enum {
    BUFFER_SIZE = 1 << 20, /* about 4,800 kernels */
    SMALL_BUFFERS = 5,     /* each half as big as the next */
    BUFFERS_MAX = 128,     /* from CUDA 13, each thread that launches holds one */
    BUFFERS_KEPT = SMALL_BUFFERS + 3,
    LAST_RESORT_SIZE = 64 << 10,
};

enum buffer_state { VACANT, IN_HAND, LENT, BACK };

static struct slot {
    atomic_int state;
    _Atomic(uint8_t *) memory; /* allocated by itself: Paddle's profiler frees what it is handed */
    size_t used;
} slots[BUFFERS_MAX];

static atomic_bool ran_out;
static _Atomic uint64_t exchanges;

/* While a GPU is never idle, CUPTI returns only buffers that are full. A slow job needs only the
 * first few, so those are small, and its records come without a forced flush, which loses times. */
static size_t size_of(const struct slot *slot) {
    ptrdiff_t index = slot - slots;
    return BUFFER_SIZE >> (index < SMALL_BUFFERS ? SMALL_BUFFERS - index : 0);
}

static bool move(struct slot *slot, int from, enum buffer_state to) {
    return atomic_compare_exchange_strong(&slot->state, &from, to);
}

static uint8_t *lend_from_pool(size_t *size) {
    for (struct slot *slot = slots; slot < slots + BUFFERS_MAX; slot++) {
        if (!move(slot, VACANT, IN_HAND))
            continue;
        uint8_t *memory = slot->memory ? slot->memory : malloc(size_of(slot));
        *size = memory ? size_of(slot) : 0;
        slot->memory = memory;
        slot->state = memory ? LENT : VACANT;
        return memory;
    }
    return NULL;
}

void buffers_lend(uint8_t **buffer, size_t *size, size_t *most_records) {
    /* For a CUPTI that would crash without one. Nobody reads it, and tracing is about to stop. */
    static _Alignas(8) uint8_t last_resort[LAST_RESORT_SIZE];
    KEEP_ERRNO;
    exchanges++;
    *size = 0;
    *buffer = lend_from_pool(size);
    *most_records = 0;
    if (!*buffer)
        ran_out = true;
    if (!*buffer && cupti.version < CUDA_12_9) {
        *buffer = last_resort;
        *size = sizeof last_resort;
    }
}

/* A buffer that is not ours is left alone. */
void buffers_take_back(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    exchanges++;
    for (struct slot *slot = slots; buffer && slot < slots + BUFFERS_MAX; slot++) {
        if (slot->memory == buffer && move(slot, LENT, IN_HAND)) {
            slot->used = used <= size_of(slot) ? used : 0;
            slot->state = BACK;
            return;
        }
    }
}

static void read_buffer(const struct slot *slot, void (*read)(const struct cupti_kernel *kernel)) {
    const struct cupti_kernel *record = NULL;
    while (CUPTI_CALL(next_record(slot->memory, slot->used, &record)) == 0) {
        cupti_park_if_forbidden(); /* the record leads to a name in CUPTI's memory */
        if (record->kind == KIND_CONCURRENT_KERNEL)
            read(record);
    }
}

void buffers_drain(void (*read)(const struct cupti_kernel *kernel)) {
    for (struct slot *slot = slots; slot < slots + BUFFERS_MAX; slot++) {
        if (!move(slot, BACK, IN_HAND))
            continue;
        if (read && slot->used)
            read_buffer(slot, read);
        if (slot >= slots + BUFFERS_KEPT)
            free(atomic_exchange(&slot->memory, NULL));
        slot->state = VACANT;
    }
}

uint64_t buffers_exchange_count(void) {
    return exchanges;
}

uint64_t buffers_room(void) {
    size_t bytes = BUFFER_SIZE;
    for (const struct slot *slot = slots; slot < slots + BUFFERS_MAX; slot++)
        bytes += slot->state == LENT ? size_of(slot) : 0;
    return bytes / sizeof(struct cupti_kernel);
}

bool buffers_ran_out(void) {
    return ran_out;
}
