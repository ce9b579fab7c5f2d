#include "shim/health/looks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "shim/attributes.h"
#include "shim/graphs/captures.h"
#include "shim/health/record.h"
#include "shim/sites/samples.h"
#include "shim/spread.h"

enum {
    BLOCKS = 48,
    BLOCK_SIZE = 16 << 10,
    DEVICE_WINDOW_DIVISOR = 16,
    WAITING_MAX = 1 << 14,
    ROLE_OF_PROOF = UINT8_MAX,
};

/* What is not atomic is under the samples' lock. */
static struct looks {
    struct look *first, *last;
    size_t count;

    /* Copies from a device land here. A block is used again once all its readings are judged. */
    char *_Atomic pinned;
    atomic_bool is_allocating;
    unsigned users[BLOCKS];
    size_t block, used;
    bool is_proven;
} looks;

static atomic_uint lost;

unsigned looks_lost(void) {
    return lost;
}

/* A child cannot use its parent's device, so the pinned memory is not freed. */
void looks_forget(void) {
    looks = (struct looks){0};
}

void looks_spoil(void) {
    for (struct look *look = looks.first; look; look = look->next)
        look->judge = NULL;
}

struct look *look_open(const struct row_key *key) {
    int saved_errno = errno;
    struct look *look = calloc(1, sizeof *look);
    errno = saved_errno;
    lost += !look;
    if (!look)
        return NULL;
    look->seed = look->step = health_step();
    look->key = key ? *key : (struct row_key){"", "", "", .kind = ROW_OP};
    look->place = cause_without_blame(REASON_NONE);
    return look;
}

/* The lock is held for these four. */
static char *take_pinned(size_t size, uint8_t *block) {
    size = (size + sizeof(double) - 1) / sizeof(double) * sizeof(double);
    for (size_t tries = 0; looks.used + size > BLOCK_SIZE && tries < BLOCKS; tries++) {
        looks.block = (looks.block + 1) % BLOCKS;
        looks.used = looks.users[looks.block] ? BLOCK_SIZE : 0;
    }
    if (!looks.pinned || looks.used + size > BLOCK_SIZE)
        return NULL;
    looks.users[looks.block]++;
    looks.used += size;
    *block = (uint8_t)(looks.block + 1);
    return looks.pinned + looks.block * BLOCK_SIZE + looks.used - size;
}

/* Without its mark, a copy may land at any time, so its block is never used again. */
static void free_look(struct look *look, bool has_landed) {
    BUFFER_EACH(const struct reading, reading, look->readings) {
        if (reading->block)
            looks.users[reading->block - 1] -= has_landed;
        else
            free((void *)reading->values.data);
    }
    buffer_free(&look->readings);
    free(look);
}

static void judge_look(struct look *look) {
    BUFFER_EACH(struct reading, reading, look->readings) {
        if (reading->values.count)
            reading->flaws = (uint8_t)values_flaws(reading->values);
        if (reading->role == ROLE_OF_PROOF)
            looks.is_proven = values_at(reading->values, 0) == 1;
    }
    if (look->reader && !looks.is_proven)
        lost++;
    else
        look->judge(look);
}

static void settle(void) {
    for (struct look *look; (look = looks.first) && !look->awaits_place;) {
        int result = !look->mark           ? 0
                     : captures_are_open() ? -EAGAIN
                                           : look->reader->check(look->mark, look->device);
        if (result == -EAGAIN)
            return;
        looks.first = look->next;
        looks.count--;
        if (result || look->is_spoilt)
            lost++;
        else if (look->judge)
            judge_look(look);
        free_look(look, look->mark && !result);
    }
}

static void allocate_pinned(const struct view *view) {
    void *memory;
    if (looks.pinned || atomic_exchange(&looks.is_allocating, true))
        return;
    if (view->reader->allocate(&memory, (size_t)BLOCKS * BLOCK_SIZE, view->device) == 0)
        looks.pinned = memory;
    looks.is_allocating = false;
}

/* A look has one mark, and so one device. */
static char *room_for(struct look *look, const struct view *view, size_t size, uint8_t *block) {
    if (!view->reader)
        return size ? malloc(size) : NULL;
    if ((look->reader && look->device != view->device) || captures_are_open())
        return NULL;
    allocate_pinned(view);
    if (!samples_lock())
        return NULL;
    char *room = take_pinned(size, block);
    samples_unlock();
    look->reader = room ? view->reader : look->reader;
    look->device = view->device;
    return room;
}

/* Gives the reading's room, for the caller to fill. */
static char *add_reading(struct look *look, unsigned role, const struct view *view,
                         struct values values) {
    struct reading *reading =
        look->is_spoilt ? NULL : buffer_extend(&look->readings, sizeof *reading);
    char *room = NULL;
    if (reading) {
        *reading = (struct reading){values, view->values.count, view->key, .role = (uint8_t)role};
        reading->values.data = room =
            room_for(look, view, values.count * values_width(values.dtype), &reading->block);
    }
    look->is_spoilt |= !room;
    return room;
}

void look_add_window(struct look *look, unsigned role, const struct view *view, size_t most) {
    if (!look)
        return;
    KEEP_ERRNO;
    const size_t whole = view->values.count, width = values_width(view->values.dtype);
    most = view->reader ? (most + DEVICE_WINDOW_DIVISOR - 1) / DEVICE_WINDOW_DIVISOR : most;
    const size_t count = whole < most ? whole : most;
    /* Multiples of the golden ratio spread the windows of successive seeds evenly. */
    const uint64_t fraction = (look->seed + whole) * SPREAD;
    const size_t start = (size_t)((wide_count)fraction * (whole - count + 1) >> 64);
    const char *from = view->values.data + start * width;
    char *room = add_reading(look, role, view, (struct values){NULL, count, view->values.dtype});
    if (room && view->reader)
        look->is_spoilt |= view->reader->copy(room, from, count * width, view->device) != 0;
    else if (room)
        memcpy(room, from, count * width);
}

void look_add_proof(struct look *look, const struct view *one) {
    look_add_window(look, ROLE_OF_PROOF, one, 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tensor has dimensions */
static unsigned flaws_from(const struct view *view, size_t dimension, const char *data) {
    const enum dtype dtype = view->values.dtype;
    if (dimension == view->dimensions)
        return values_flaws((struct values){data, 1, dtype});
    const size_t stride = (size_t)view->strides[dimension],
                 size = stride ? (size_t)view->sizes[dimension] : 1;
    if (dimension + 1 == view->dimensions && stride == 1)
        return values_flaws((struct values){data, size, dtype});
    unsigned flaws = 0;
    for (size_t i = 0; i < size; i++)
        flaws |= flaws_from(view, dimension + 1, data + i * stride * values_width(dtype));
    return flaws;
}

/* A sum is not finite if any of its terms is not. */
void look_add_flaws(struct look *look, unsigned role, const struct view *view) {
    if (!look)
        return;
    KEEP_ERRNO;
    if (view->reader) {
        void *room = add_reading(look, role, view, (struct values){NULL, 1, DTYPE_FP32});
        look->is_spoilt |= room && view->reader->sum(room, view);
    } else {
        const struct reading reading = {
            {.dtype = view->values.dtype},
            view->values.count,
            view->key,
            (uint8_t)role,
            .flaws = (uint8_t)(view->is_dense ? values_flaws(view->values)
                                              : flaws_from(view, 0, view->values.data))};
        if (reading.flaws)
            buffer_append(&look->readings, &reading, sizeof reading);
        look->is_spoilt |= look->readings.failed;
    }
}

static void take_place(void *asker, const struct cause *place) {
    struct look *look = asker;
    look->place = *place;
    look->awaits_place = false;
    settle();
}

/* Returns whether it now waits for its place. */
static bool enqueue(struct look *look, look_judge *judge, bool wants_place) {
    KEEP_ERRNO;
    const struct device_reader *reader = look->reader;
    const int outer = reader ? reader->enter(look->device) : 0;
    look->is_spoilt |= reader && (captures_are_open() || reader->mark(&look->mark, look->device));
    look->judge = judge;
    bool asks = false;
    if (!samples_lock()) {
        lost++;
    } else if (looks.count == WAITING_MAX) {
        lost++;
        free_look(look, false);
        settle();
        samples_unlock();
    } else {
        asks = look->awaits_place = wants_place && !look->is_spoilt;
        *(looks.first ? &looks.last->next : &looks.first) = look;
        looks.last = look;
        looks.count++;
        settle();
        samples_unlock();
    }
    if (reader)
        reader->leave(outer);
    return asks;
}

void look_submit(struct look *look, look_judge *judge) {
    if (look)
        enqueue(look, judge, false);
}

void look_submit_with_place(struct look *look, look_judge *judge, uint64_t node) {
    if (look && enqueue(look, judge, true))
        samples_ask_place(&look->key, node, take_place, look);
}

void look_drop(struct look *look) {
    if (look && !look->reader)
        free_look(look, false);
    else
        look_submit(look, NULL);
}

bool looks_settle(void) {
    if (!looks.first || !samples_lock())
        return false;
    KEEP_ERRNO;
    settle();
    const bool is_waiting = looks.first && !looks.first->awaits_place;
    samples_unlock();
    return is_waiting;
}
