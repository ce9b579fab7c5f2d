/* A row: one kind of work and how much of it was done. Plain values; strings are borrowed. */
#ifndef COMMON_ROW_H
#define COMMON_ROW_H

#include "common/vocabulary.h"

/* Limits in bytes, without the NUL. */
enum { ROW_NAME_MAX = 255, NOTE_KEY_MAX = 320, NOTE_VALUE_MAX = 16384 };

enum { UNKNOWN_FLOPS = 1, UNKNOWN_BYTES = 2 };

struct row_key {
    const char *name;   /* the op; empty for a cast */
    const char *module; /* empty if not known */
    const char *device;
    uint8_t kind;     /* enum row_kind */
    uint8_t op_class; /* enum op_class */
    uint8_t dtype;    /* enum dtype; for a cast, the source's */
    uint8_t to_dtype; /* enum dtype; casts only */
    uint8_t phase;    /* enum phase */
};

struct work {
    wide_count flops, bytes;
    uint8_t unknown; /* UNKNOWN_* bits. One unknown call makes the row's total unknown. */
};

struct row {
    struct row_key key;
    uint64_t calls;
    struct work work;
};

#endif
