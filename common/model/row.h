/* A row: one kind of work and how much of it was done. Plain values; strings are borrowed. */
#ifndef COMMON_MODEL_ROW_H
#define COMMON_MODEL_ROW_H

#include "common/model/vocabulary.h"

/* Limits in bytes, without the NUL. */
enum { ROW_NAME_MAX = 255, NOTE_KEY_MAX = 320, NOTE_VALUE_MAX = 16384 };

enum { UNKNOWN_FLOPS = 1, UNKNOWN_BYTES = 2 };

struct row_key {
    const char *name; /* the op; empty for a cast */
    /* How a forward op or a lowered gradient was called, such as "autocast"; else empty. It keeps
     * an evaluation loop's work apart from training's, so that each is shared out among its own
     * sites. */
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
bool row_context_has_gradients(const char *context);

/* That of any op in a compiled graph, or in an imported run that had one. */
#define ROW_CONTEXT_COMPILED "compiled"

/* Matmul, conv and attention calls whose FLOPs are not known have rows of their own, so that they
 * do not spoil the others' total. This gives their context in place of the usual one. */
const char *row_context_unweighed(const char *context);

struct work {
    wide_count flops, bytes;
    uint8_t unknown; /* UNKNOWN_* bits. One unknown call makes the row's total unknown. */
};

struct row {
    struct row_key key;
    uint64_t calls;
    struct work work;
    uint64_t time_ns; /* of all an op's calls on their device; 0 if none was timed */
};

/* In bytes, without the NUL. */
enum { SITE_MODULE_MAX = 255, SITE_FILE_MAX = 1024, SITE_CALLER_MAX = SITE_FILE_MAX + 11 };

/* In a module's path, these stand for what there was no room to keep: any number, and any text
 * without a dot. */
#define MODULE_ANY_NUMBER "*"
#define MODULE_ANY_TEXT "\u2026"

/* In place of a path, for work that may have run in any module. */
#define MODULE_NOT_SEEN "(not seen)"

/* Where in the model and in its source. What is not known is empty, or 0. */
struct location {
    const char *module, *file;
    uint32_t line;
};

extern const struct location nowhere;

/* Whether a file belongs to Python or to an installed package, so the user did not write it. */
bool file_is_in_library(const char *file);

/* Why work is as wide as it is, and the op and the location that made it so. */
struct cause {
    const char *op; /* empty, like the location, if there is nothing to blame */
    struct location location;
    const char *caller; /* "FILE:LINE" of the user's own code, if the location is in a library */
    uint32_t detail;    /* common/model/cause_detail.h */
    uint8_t reason;     /* enum reason */
};

static inline struct cause cause_without_blame(enum reason reason) {
    return (struct cause){.op = "", .location = nowhere, .reason = reason};
}

/* A cause's `caller` may be NULL or empty if there is none. */
static inline const char *cause_caller(const struct cause *cause) {
    return cause->caller ? cause->caller : "";
}

/* The first two count calls that were looked at: on some occasion, or in a whole, ordinary step.
 * The third counts the forward calls in between that were taken to be the site's, and has no bytes.
 */
enum sample_kind { SAMPLE_ONE_OFF, SAMPLE_TYPICAL, SAMPLE_FOLLOWED, SAMPLE_KIND_COUNT };

struct sampled {
    uint64_t calls;
    double flops, bytes; /* of use only where the row's own are known */
};

/* What is known of a site besides its work, or 0. Journals and the wire hold these numbers. The
 * bytes are those that a remedy would free or take, in the pass that had the most. */
enum site_fact {
    SITE_FIRST_STEP,
    SITE_SAVED_BYTES,  /* in tensors that were kept for the backward pass */
    SITE_COPIED_BYTES, /* in the copies of weights that autocast would keep */
    SITE_RESULT_BYTES, /* in its largest result, plus 1: so this tells that memory was looked at */
    SITE_FACT_COUNT
};

/* The sampled calls of one op row that share a module and a cause. */
struct site {
    struct row_key key;
    const char *module;
    struct cause cause;
    struct sampled samples[SAMPLE_KIND_COUNT];
    uint64_t facts[SITE_FACT_COUNT];
};

#endif
