/* Looks at the values of tensors, without waiting for a device or for the GIL.
 *
 * A look gathers readings, such as an op's inputs and its results. Those of a device are copied to
 * the host behind the job's own work. Once they have arrived, and its place in the code is known,
 * the look is judged. Judges run in the order of submitting, one at a time, under the samples'
 * lock.
 *
 * Threads: any; a look belongs to one until it is submitted. Every function keeps errno, and takes
 * NULL for a look, which is what look_open gives without memory. Fork: the child drops them all. */
#ifndef SHIM_HEALTH_LOOKS_H
#define SHIM_HEALTH_LOOKS_H

#include "common/base/buffer.h"
#include "common/model/row.h"
#include "shim/health/values.h"

struct view;

/* Each puts its work on the current stream of `device`, and returns 0 or an error. None waits. */
struct device_reader {
    int (*allocate)(void **pinned, size_t size, int device); /* in the host's memory, for good */
    int (*copy)(void *to, const void *from, size_t size, int device);
    int (*sum)(float *to, const struct view *view);
    int (*mark)(void **mark, int device);

    /* The first makes it the current device, and returns what the second needs to undo that. */
    int (*enter)(int device);
    void (*leave)(int outer);
    /* Only this one is called under the lock, so it must not throw. */
    int (*check)(void *mark, int device); /* -EAGAIN until it is reached; else the mark is freed */
};

/* A tensor, while it lives. */
struct view {
    struct values values; /* as many as it has elements, but only in a row if it `is_dense` */
    bool is_dense;
    size_t dimensions;
    const int64_t *sizes, *strides;     /* unless it is dense */
    uint64_t key;                       /* the same for views of one storage */
    const struct device_reader *reader; /* NULL on the host */
    const void *tensor;                 /* for the reader */
    int device;
};

struct reading {
    struct values values; /* a window */
    size_t whole;         /* the tensor's elements */
    uint64_t key;
    uint8_t role;  /* the judge's own */
    uint8_t flaws; /* enum flaw: of the whole tensor for look_add_flaws, else of the window */
    uint8_t block; /* for looks.c */
};

struct look;
typedef void look_judge(const struct look *look);

struct look {
    uint64_t step;
    struct row_key key;     /* of its op, if it has one */
    struct cause place;     /* the op and its line; empty unless it was asked for */
    struct buffer readings; /* of struct reading, in the order of adding */
    uint64_t seed;          /* chooses the windows; the step, unless it is changed */
    double number;          /* these two are the judge's own */
    unsigned traits;

    /* For looks.c. */
    struct look *next;
    look_judge *judge;
    const struct device_reader *reader;
    void *mark;
    int device;
    bool awaits_place, is_spoilt;
};

struct look *look_open(const struct row_key *key);

/* Copies a row of up to `most` elements of a dense tensor, or a sixteenth as many from a device.
 * Tensors of one size give the same row for the same seed. */
void look_add_window(struct look *look, unsigned role, const struct view *view, size_t most);

/* For a device's tensor that is known to hold a 1. Looks at a device are judged only while the
 * latest such reading was right, so that nothing is concluded from copies that do not work. */
void look_add_proof(struct look *look, const struct view *one);

/* Searches the whole tensor. On a device that takes a kernel. A tensor of the host that has no flaw
 * gives no reading. */
void look_add_flaws(struct look *look, unsigned role, const struct view *view);

/* These take the look. One that lacks a reading is lost, and not judged. The second also finds its
 * place: this thread's line, or with a `node` that of the op which made that autograd node. */
void look_submit(struct look *look, look_judge *judge);
void look_submit_with_place(struct look *look, look_judge *judge, uint64_t node);
void look_drop(struct look *look);

/* Changes whenever a look is lost. */
unsigned looks_lost(void);

/* Judges those that are ready. Returns whether any is still on its way. */
bool looks_settle(void);

/* Under the samples' lock: those that wait will not be judged. */
void looks_spoil(void);

/* In a forked child. */
void looks_forget(void);

static inline const struct reading *look_reading(const struct look *look, size_t index) {
    return (const struct reading *)look->readings.data + index;
}

static inline size_t look_reading_count(const struct look *look) {
    return look->readings.size / sizeof(struct reading);
}

#endif
