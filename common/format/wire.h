/* The wire format: the payloads of nanomsg requests and replies. No shared state.
 *
 * Version 1. Integers are little-endian. A string is UTF-8 and ends with a NUL.
 *
 *   message   "AMPW" | u16 version | u16 type | body
 *   record    u8 tag | u32 size | `size` bytes
 *
 *   REPORT    records: one SOURCE, then ROW to NOTE below     answered by ACK
 *   QUERY     records: one PATH, then PARAMETERs              answered by ANSWER
 *   CHANGE    u16 change | JSON text                          answered by ANSWER
 *   HELLO     the token, as a string                          answered by ACK
 *   ACK       u16 verdict | u32 interval_ms | then, or else zeros: u8 repeated, owner_only
 *   ANSWER    u16 HTTP status | JSON text
 *
 *   SOURCE    run id | source id | u8 role | u8 state | u32 pid | u64 sequence | i64 started_ms |
 *             i64 updated_ms | u64 steps | u64 dropped_calls |
 *             then, or else zeros: u64 traced_ms, gpu_wall_ms, dropped_kernels, untimed_kernels |
 *             then, or else zeros: u64 overhead_ns, measured_ns |
 *             then, or else zero: u8 replayed |
 *             then, or else zeros: a u64 for each health_number
 *   ROW       name | context | device | u8 kind, class, dtype, to_dtype, phase, unknown |
 *             u64 calls | u128 flops | u128 bytes | then, or else zero: u64 time_ns
 *   GRAPH     a ROW of the kind `graph`
 *   KERNEL    op | device | kernel | family | u8 class, dtype, phase, kernel_dtype, tensor_core |
 *             u64 kernels | u64 time_ns | then, or else empty: its op's context
 *   SITE      name | context | device | u8 class, dtype, phase, reason | module |
 *             the cause's op | module | file | u32 line | u32 detail |
 *             for each sample_kind, or for the first two: u64 calls | f64 flops | f64 bytes |
 *             then, or else empty: the cause's caller | u8 reason |
 *             then, or else zeros: a u64 for each site_fact
 *   MARK      u32 slot | a u64 for each mark_number
 *   NOTE, PARAMETER   key | value
 *   PATH      a route, as in HTTP but not percent-encoded
 *
 * Over tcp, a daemon that has a token answers every request with a DENIED ACK until that
 * connection has brought the token in a HELLO. One that has none answers so to every other user.
 *
 * Counts are cumulative, so a report can be repeated. A reader skips records whose tag it does not
 * know, and bytes at the end of a record: both leave room to add things within a version.
 * A SITE gives its reason twice. The first must be below WIRE_FIRST_REASONS, or else it is written
 * as "unknown". The second may be any reason, and a reader that knows it takes that one.
 * An ACK stays under 25 bytes because a larger late reply aborts a libnanomsg 1.1.5 client. */
#ifndef COMMON_FORMAT_WIRE_H
#define COMMON_FORMAT_WIRE_H

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/model/health.h"
#include "common/model/row.h"
#include "common/model/step_marks.h"

#define WIRE_MAGIC "AMPW"
#define WIRE_TIME_MAX (UINT64_C(1) << 56) /* of one row, in nanoseconds: over two years */

enum {
    WIRE_VERSION = 1,
    WIRE_REQUEST_MAX = 16 << 20, /* above the report of a full journal */
    WIRE_CHANGE_MAX = 256 << 20, /* above the document of a few thousand ranks */
    WIRE_ACK_MAX = 4096,
    WIRE_PARAMETERS_MAX = 32,
    WIRE_KERNEL_NAME_MAX = 1024,
    WIRE_FIRST_REASONS = REASON_NO_KERNEL + 1,
};

enum wire_type { WIRE_REPORT = 1, WIRE_ACK, WIRE_QUERY, WIRE_ANSWER, WIRE_CHANGE, WIRE_HELLO };
enum wire_tag {
    TAG_SOURCE = 1,
    TAG_NOTE,
    TAG_ROW,
    TAG_PATH,
    TAG_PARAMETER,
    TAG_KERNEL,
    TAG_SITE,
    TAG_GRAPH,
    TAG_MARK
};

/* daemon/change/change.h describes the JSON of each. */
enum wire_change_kind {
    CHANGE_IMPORT,
    CHANGE_EDIT,
    CHANGE_REMOVE,
    CHANGE_PRUNE,
    CHANGE_MERGE,
    CHANGE_COUNT
};

enum wire_verdict {
    VERDICT_STORED,  /* committed, now or earlier */
    VERDICT_RETRY,   /* the store failed */
    VERDICT_REFUSED, /* malformed, or from a newer ampprof */
    VERDICT_DENIED,  /* the token is wrong, or has not come */
};

/* The status of an ANSWER. */
enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_INTERNAL_ERROR = 500,
    HTTP_UNAVAILABLE = 503,
};

struct wire_source {
    const char *run_id, *source_id;
    uint8_t role, state;
    uint32_t pid;
    uint64_t sequence;
    int64_t started_ms, updated_ms;
    uint64_t steps, dropped_calls;
    uint64_t traced_ms, gpu_wall_ms; /* kernels were traced for the first out of the second */
    uint64_t dropped_kernels, untimed_kernels;
    uint64_t overhead_ns, measured_ns; /* the shim cost about the first, of the second */
    bool replayed; /* made from its journal by someone else; if STATE_RUNNING, maybe from a copy */
    uint64_t health[HEALTH_NUMBER_COUNT];
};

/* The launches of one GPU kernel by one kind of op. */
struct kernel_row {
    const char *op; /* empty for a kernel outside any op */
    const char *context, *device, *kernel, *family;
    uint8_t op_class, dtype, phase; /* the op's */
    uint8_t kernel_dtype;           /* enum dtype */
    uint8_t tensor_core;            /* enum tensor_core */
    uint64_t kernels, time_ns;
};

struct wire_pair {
    const char *key, *value;
};

struct wire_mark {
    uint32_t slot;
    struct step_mark mark;
};

struct wire_report {
    struct wire_source source;
    struct wire_pair *notes;
    struct row *rows;
    struct kernel_row *kernels;
    struct site *sites;
    struct wire_mark *marks;
    size_t note_count, row_count, kernel_count, site_count, mark_count;
};

struct wire_query {
    const char *path;
    struct wire_pair parameters[WIRE_PARAMETERS_MAX];
    size_t parameter_count;
};

struct wire_change {
    uint16_t kind; /* enum wire_change_kind */
    const char *json;
};

struct wire_ack {
    uint16_t verdict;
    uint32_t interval_ms; /* how long the daemon would like the sender to wait */
    bool repeated;        /* the report held nothing new */
    bool owner_only;      /* it was denied by a daemon that has no token */
};

struct wire_answer {
    uint16_t status;
    const char *json;
};

/* Encoders. Those named wire_add extend a report; the others replace the buffer's content. */
void wire_begin_report(struct buffer *out, const struct wire_source *source);
void wire_encode_query(struct buffer *out, const struct wire_query *query);
void wire_encode_change(struct buffer *out, struct wire_change change);
void wire_encode_hello(struct buffer *out, const char *token);
void wire_encode_ack(struct buffer *out, struct wire_ack ack);
void wire_encode_answer(struct buffer *out, struct wire_answer answer);
void wire_add_note(struct buffer *out, struct wire_pair note);
void wire_add_row(struct buffer *out, const struct row *row);
void wire_add_kernel(struct buffer *out, const struct kernel_row *row);
void wire_add_site(struct buffer *out, const struct site *site);
void wire_add_mark(struct buffer *out, const struct wire_mark *mark);

/* Decoders. They accept any bytes, and fail with -EBADMSG. Strings point into `message`. */
int wire_decode_type(const struct buffer *message, uint16_t *type, struct error *error);
int wire_decode_report(const struct buffer *message, struct wire_report *report,
                       struct error *error);
int wire_decode_query(const struct buffer *message, struct wire_query *query, struct error *error);
int wire_decode_change(const struct buffer *message, struct wire_change *change,
                       struct error *error);
int wire_decode_hello(const struct buffer *message, const char **token, struct error *error);
int wire_decode_ack(const struct buffer *message, struct wire_ack *ack, struct error *error);
int wire_decode_answer(const struct buffer *message, struct wire_answer *answer,
                       struct error *error);

/* The run that a report says it is of, unchecked; empty if it does not say. */
const char *wire_peek_run_id(const struct buffer *message);

/* Frees what a successful wire_decode_report allocated. */
void wire_report_free(struct wire_report *report);

#endif
