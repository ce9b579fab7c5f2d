/* A row: one kind of work and how much of it was done. Plain values; strings are borrowed. */
#ifndef COMMON_ROW_H
#define COMMON_ROW_H

#include "common/vocabulary.h"

/* Limits in bytes, without the NUL. */
enum { ROW_NAME_MAX = 255, NOTE_KEY_MAX = 320, NOTE_VALUE_MAX = 16384 };

enum { UNKNOWN_FLOPS = 1, UNKNOWN_BYTES = 2 };

struct row_key {
    const char *name; /* the op; empty for a cast */
    /* How a forward op was called, such as "autocast"; else empty. It keeps an evaluation loop's
     * work apart from training's, so that each is shared out among its own sites. */
    const char *context;
    const char *device;
    uint8_t kind;     /* enum row_kind */
    uint8_t op_class; /* enum op_class */
    uint8_t dtype;    /* enum dtype; for a cast, the source's */
    uint8_t to_dtype; /* enum dtype; casts only */
    uint8_t phase;    /* enum phase */
};

/* The context of a forward op. The same four addresses always. */
const char *row_context(bool has_autocast, bool has_gradients);

struct work {
    wide_count flops, bytes;
    uint8_t unknown; /* UNKNOWN_* bits. One unknown call makes the row's total unknown. */
};

struct row {
    struct row_key key;
    uint64_t calls;
    struct work work;
};

/* In bytes, without the NUL. */
enum { SITE_MODULE_MAX = 255, SITE_FILE_MAX = 1024 };

/* Where in the model and in its source. What is not known is empty, or 0. */
struct location {
    const char *module, *file;
    uint32_t line;
};

/* Why work is as wide as it is, and the op and the location that made it so. */
struct cause {
    const char *op; /* empty, like the location, if there is nothing to blame */
    struct location location;
    uint32_t detail; /* for REASON_UNALIGNED, the size at fault */
    uint8_t reason;  /* enum reason */
};

/* A sample of a whole, ordinary step also stands for the steps that were not sampled. Any other
 * stands only for itself, unless its row has no better one. */
enum sample_kind { SAMPLE_ONE_OFF, SAMPLE_TYPICAL, SAMPLE_KIND_COUNT };

struct sampled {
    uint64_t calls;
    double flops, bytes; /* of use only where the row's own are known */
};

/* The sampled calls of one op row that share a module and a cause. */
struct site {
    struct row_key key;
    const char *module;
    struct cause cause;
    struct sampled samples[SAMPLE_KIND_COUNT];
};

#endif
