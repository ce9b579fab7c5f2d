/* The journal: one source's counts and notes, in its own memory and mirrored in a mapped file.
 *
 * Layout, little-endian: the header, padded to JOURNAL_HEADER_SIZE; `row_capacity` rows;
 * `note_capacity` notes; `text_capacity` bytes of NUL-ended UTF-8 strings; `kernel_capacity`
 * kernels; `kernel_text_capacity` bytes of their strings; and the same two for sites. From version
 * 2, a process's journal then has a time for each row, facts for each site, and MARK_SLOTS marks.
 * Entries name their strings by offset, and in the first text offset 0 is the empty string. Entries
 * are only ever appended, and are published once they are whole, so the file is valid whenever its
 * writer dies. Version 1 holds plain values; common/format/journal_file.h has the checks that
 * version 2 adds.
 *
 * Whatever happens to the file, the source is safe: it reads nothing from it but the counts of
 * rows, which it checks. Change a number only through the functions here, so that the file gets it
 * too.
 *
 * Life: the writer holds flock on the file. Whoever can take that lock knows the writer is gone.
 * The file is named RUN.SOURCE.journal, so that even a damaged one tells whose it was. An empty one
 * belongs to a process that could keep no journal.
 * Threads: one at a time may append rows and notes, one kernels, one sites and one marks.
 * Any thread may add to a row or read, without a lock.
 * Fork: the child calls journal_close, which writes nothing. */
#ifndef COMMON_FORMAT_JOURNAL_H
#define COMMON_FORMAT_JOURNAL_H

#include <limits.h>
#include <stdatomic.h>

#include "common/base/error.h"
#include "common/base/guarded_fd.h"
#include "common/base/id.h"
#include "common/model/health.h"
#include "common/model/row.h"
#include "common/model/step_marks.h"

#define JOURNAL_MAGIC "AMPJRNL\n"
#define JOURNAL_SUFFIX ".journal"
#define JOURNAL_UNFINISHED_SUFFIX ".new" /* until the header is written */

enum {
    JOURNAL_VERSION = 2,
    JOURNAL_HEADER_SIZE = 512,
    JOURNAL_ROWS = 8192,
    JOURNAL_NOTES = 256,
    JOURNAL_KERNELS = 4096,
    JOURNAL_SITES = 32768,
    /* With no daemon, each epoch's data workers would add files until the job's disk was full. */
    JOURNAL_FILES_MAX = 2048,
    /* What one is worth in the file. It is a prime, and 2 is a primitive root of it. */
    JOURNAL_UNIT = 1019,
};

/* What stands for zero in each 64 bits of a number in the file. */
#define JOURNAL_ZERO UINT64_C(0x5555555555555555)

enum journal_part {
    PART_ROWS,
    PART_NOTES,
    PART_TEXT,
    PART_KERNELS,
    PART_KERNEL_TEXT,
    PART_SITES,
    PART_SITE_TEXT,
    PART_ROW_TIMES, /* these three hold only numbers */
    PART_SITE_FACTS,
    PART_MARKS,
    PART_COUNT,
};

struct journal_header {
    char magic[8];
    uint32_t version;
    uint32_t role; /* enum source_role */
    uint32_t row_capacity, note_capacity, text_capacity;
    uint32_t pid;
    int64_t started_ms;
    char run_id[72], source_id[72];
    _Atomic uint32_t state; /* enum source_state */
    _Atomic uint32_t row_count, note_count, text_size;
    _Atomic uint64_t updated_ms; /* when the source was last known to be alive */
    _Atomic uint64_t sequence;   /* of the last report that it began to send */
    _Atomic uint64_t steps;
    _Atomic uint64_t dropped_calls; /* ops that found no room for their row */
    uint32_t kernel_capacity, kernel_text_capacity;
    _Atomic uint32_t kernel_count, kernel_text_size;
    _Atomic uint64_t traced_ms, gpu_wall_ms; /* kernels were traced for the first of the second */
    _Atomic uint64_t dropped_kernels, untimed_kernels;
    uint32_t site_capacity, site_text_capacity;
    _Atomic uint32_t site_count, site_text_size;
    _Atomic uint64_t overhead_ns, measured_ns;    /* the shim cost about the first, of the second */
    uint64_t identity_hash, seals[PART_COUNT];    /* since version 2 */
    _Atomic uint64_t health[HEALTH_NUMBER_COUNT]; /* likewise */
    _Atomic uint32_t row_time_count, site_fact_count, mark_count; /* likewise */
};

/* The addresses of the header's numbers that change, besides those of `health`. */
#define JOURNAL_HEADER_NUMBERS(header)                                                             \
    &(header)->updated_ms, &(header)->sequence, &(header)->steps, &(header)->dropped_calls,        \
        &(header)->traced_ms, &(header)->gpu_wall_ms, &(header)->dropped_kernels,                  \
        &(header)->untimed_kernels, &(header)->overhead_ns, &(header)->measured_ns

/* One cache line. */
struct journal_row {
    wide_count flops, bytes;
    _Atomic uint64_t calls;
    uint32_t name, context, device; /* text offsets */
    uint8_t kind, op_class, dtype, to_dtype, phase;
    uint8_t unknown_in_version_1;
    _Atomic uint16_t unknown; /* UNKNOWN_* bits */
    uint8_t reserved[4];
};

struct journal_note {
    uint32_t key, value; /* text offsets */
};

#define JOURNAL_NO_OP UINT32_MAX

/* The launches of one GPU kernel by the op of one row. */
struct journal_kernel {
    _Atomic uint64_t kernels, time_ns;
    uint32_t op_row;       /* an index, or JOURNAL_NO_OP */
    uint32_t name, family; /* kernel text offsets */
    uint8_t op_class, kernel_dtype, tensor_core, reserved;
};

enum { JOURNAL_SITE_KINDS = SAMPLE_TYPICAL + 1 };

/* Since version 2, a site may have a twin that `is_followed`. Its first counts are SAMPLE_FOLLOWED.
 */
struct journal_site {
    struct journal_site_key {
        uint32_t row;                                  /* an index */
        uint32_t module, cause_op, cause_module, file; /* site text offsets; 0 is empty */
        uint32_t line, detail;
        uint32_t reason : 8, is_followed : 1; /* from the lowest bit */
        uint32_t caller : 23;                 /* since version 2; a site text offset */
    } key;
    struct {
        _Atomic uint64_t calls;
        _Atomic double flops, bytes;
    } samples[JOURNAL_SITE_KINDS];
};

/* The calls of a row that were timed on a CPU. The others are taken to be like them. */
struct journal_row_time {
    _Atomic uint64_t calls, time_ns;
};

struct journal_site_facts {
    _Atomic uint64_t numbers[SITE_FACT_COUNT];
};

struct journal_mark {
    _Atomic uint64_t numbers[MARK_NUMBER_COUNT];
};

enum mirror_state {
    MIRROR_WHOLE,    /* it has all the counts of rows */
    MIRROR_CHANGING, /* a thread is replacing it */
    MIRROR_REPLACED, /* by memory, which has the counts since then */
    MIRROR_UNUSED,   /* the journal was loaded */
};

struct journal {
    struct journal_header *header; /* NULL when closed */
    struct journal_row *rows;      /* in the mirror; only for journal_row_add and its kin */
    struct journal_row *own_rows;  /* the keys, and the counts when they were last read */
    struct journal_note *notes;
    char *text;
    struct journal_kernel *kernels;
    char *kernel_text;
    struct journal_site *sites;
    char *site_text;
    struct journal_row_time *row_times;
    struct journal_site_facts *site_facts;
    struct journal_mark *marks;
    char *mirror;
    size_t size, mapped_size; /* they differ only after journal_renew */
    atomic_int mirror_state;
    struct guarded_fd file;
    char path[PATH_MAX]; /* empty if there is no file, not even an empty one */
};

/* Starts a journal for the calling process in `folder`, with all its disk space reserved. If that
 * fails, the journal is in memory and a NOTE_UNJOURNALED says why. Fails only without memory. */
int journal_create(struct journal *journal, const char *folder, enum source_role role,
                   const char *run_id);

/* The same for a forked child, which seldom lives to send a last report. Rather than stay in
 * memory, it takes a journal that is up to 16 times smaller. */
int journal_create_after_fork(struct journal *journal, const char *folder, const char *run_id);

/* Starts a process's journal anew, as another source, with the same rows and nothing in them. Every
 * address stays valid, so other threads may go on adding to rows, but not appending. Create it
 * with no folder, and so at full size, or a later one may not fit. On failure it is as it was. */
int journal_renew(struct journal *journal, const char *folder, const char *run_id);

/* Why the file would not tell the source's counts if it died now, or NULL if it would. */
const char *journal_why_unkept(const struct journal *journal);

/* Goes on in memory, without the counts of rows since they were last read, and empties the file.
 * Safe in a signal handler. */
void journal_leave_file(struct journal *journal);

struct journal_name {
    char run_id[ID_MAX + 1], source_id[ID_MAX + 1];
};

/* Whether the path's last part is a name that a journal gives its file. */
bool journal_parse_name(const char *path, struct journal_name *name);

/* The number of journals in `folder`, up to JOURNAL_FILES_MAX. */
int journal_count_files(const char *folder);

/* Reads a private copy of the file at `fd` and checks all of it. -EBADMSG if it is not valid. */
int journal_load(struct journal *journal, int fd, struct error *error);

/* Unmaps the journal and leaves its file. */
void journal_close(struct journal *journal);

/* Records that the writer is exiting, now. */
void journal_end(struct journal *journal);

/* Deletes the file, once the daemon has all of it. The mapping stays valid. */
void journal_delete_file(struct journal *journal);

/* These change any number but those of rows and sites. Several threads may add at once, but only to
 * a process's journal. */
void journal_set(struct journal *journal, _Atomic uint64_t *number, uint64_t value);
void journal_add(struct journal *journal, _Atomic uint64_t *number, uint64_t amount);

/* Appends a note, unless the key already has this value. Secrets in the value are masked, and long
 * text is cut. -ENOSPC when full. */
int journal_note(struct journal *journal, const char *key, const char *value);

/* The key's latest value, or NULL. */
const char *journal_find_note(const struct journal *journal, const char *key);

/* Finds or appends the row for a key, in linear time. NULL when the journal is full. */
struct journal_row *journal_row(struct journal *journal, const struct row_key *wanted);

/* Adds a call that brings no work, to a row that is already marked as unknown. Lock-free. */
static inline void journal_row_add_call(struct journal_row *row) {
    atomic_fetch_add_explicit(&row->calls, JOURNAL_UNIT, memory_order_release);
}

static inline bool journal_row_has_calls(const struct journal_row *row) {
    return atomic_load_explicit(&row->calls, memory_order_relaxed) != JOURNAL_ZERO;
}

/* Adds calls, and the work of them all. Lock-free. */
void journal_row_add(struct journal_row *row, uint64_t calls, const struct work *work);

/* A row's calls and FLOPs as the file holds them. It is far quicker than journal_read_row. */
struct row_glance {
    uint64_t calls;
    wide_count flops;
};

/* What the row has gained since `*last`, which starts as zeros and is moved on. */
struct sampled journal_row_gain(const struct journal_row *row, struct row_glance *last);

/* The key of row `index`. Its strings point into the journal. */
struct row_key journal_row_key(const struct journal *journal, uint32_t index);

/* Reads row `index`, without its time. Its counts never fall, and damage to them makes the journal
 * leave its file. */
void journal_read_row(struct journal *journal, uint32_t index, struct row *row);

/* Finds or appends the kernel with this name and `facts->op_row`, in linear time. The texts must be
 * UTF-8. NULL when the journal is full. */
struct journal_kernel *journal_kernel(struct journal *journal, const struct journal_kernel *facts,
                                      const char *name, const char *family);

/* Appends UTF-8 text for sites, and gives its offset; 0 when the journal is full. */
uint32_t journal_add_site_text(struct journal *journal, const char *text);

/* Appends a site with no samples. NULL when the journal is full. */
struct journal_site *journal_add_site(struct journal *journal, const struct journal_site_key *key);

/* SAMPLE_FOLLOWED is for a twin, and the other kinds are not. */
void journal_site_add(struct journal *journal, struct journal_site *site, enum sample_kind kind,
                      struct sampled more);

/* Reads site `index`. Its strings point into the journal. */
void journal_read_site(const struct journal *journal, uint32_t index, struct site *site);

/* Fills a slot that has been used before, or the first that has not. */
void journal_write_mark(struct journal *journal, uint32_t slot, const struct step_mark *mark);

/* False if the slot is free, or is just being filled. */
bool journal_read_mark(const struct journal *journal, uint32_t slot, struct step_mark *mark);

#endif
