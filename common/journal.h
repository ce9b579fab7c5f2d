/* The journal: one source's counts and notes, in a file that is mapped into the source itself.
 *
 * Layout, version 1, little-endian: the header, padded to JOURNAL_HEADER_SIZE; `row_capacity` rows;
 * `note_capacity` notes; `text_capacity` bytes of NUL-ended UTF-8 strings; `kernel_capacity`
 * kernels; `kernel_text_capacity` bytes of their strings; and the same two for sites. Entries name
 * their strings by offset, and in the first text offset 0 is the empty string. Entries are only
 * ever appended, and a count is raised after the entry is whole, so the file is valid whenever its
 * writer dies.
 *
 * Life: the writer holds flock on the file. Whoever can take that lock knows the writer is gone.
 * Threads: one at a time may append rows and notes, one kernels, and one sites.
 * Any thread may add to a row or read, without a lock.
 * Fork: the child calls journal_close, which writes nothing. */
#ifndef COMMON_JOURNAL_H
#define COMMON_JOURNAL_H

#include <limits.h>
#include <stdatomic.h>

#include "common/error.h"
#include "common/guarded_fd.h"
#include "common/id.h"
#include "common/row.h"

#define JOURNAL_MAGIC "AMPJRNL\n"
#define JOURNAL_SUFFIX ".journal"
#define JOURNAL_UNFINISHED_SUFFIX ".new" /* until the header is written */

enum {
    JOURNAL_VERSION = 1,
    JOURNAL_HEADER_SIZE = 512,
    JOURNAL_ROWS = 8192,
    JOURNAL_NOTES = 256,
    JOURNAL_KERNELS = 4096,
    JOURNAL_SITES = 8192,
    /* With no daemon, each epoch's data workers would add files until the job's disk was full. */
    JOURNAL_FILES_MAX = 2048,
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
    _Atomic int64_t updated_ms; /* when the source was last known to be alive */
    _Atomic uint64_t sequence;  /* of the last report that it began to send */
    _Atomic uint64_t steps;
    _Atomic uint64_t dropped_calls; /* ops that found no room for their row */
    uint32_t kernel_capacity, kernel_text_capacity;
    _Atomic uint32_t kernel_count, kernel_text_size;
    _Atomic uint64_t traced_ms, gpu_wall_ms; /* kernels were traced for the first of the second */
    _Atomic uint64_t dropped_kernels, untimed_kernels;
    uint32_t site_capacity, site_text_capacity;
    _Atomic uint32_t site_count, site_text_size;
    _Atomic uint64_t overhead_ns, measured_ns; /* the shim cost about the first, of the second */
};

/* One cache line. */
struct journal_row {
    wide_count flops, bytes;
    _Atomic uint64_t calls;
    uint32_t name, context, device; /* text offsets */
    uint8_t kind, op_class, dtype, to_dtype, phase;
    _Atomic uint8_t unknown; /* UNKNOWN_* bits */
    uint8_t reserved[6];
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

struct journal_site {
    struct journal_site_key {
        uint32_t row;                                  /* an index */
        uint32_t module, cause_op, cause_module, file; /* site text offsets; 0 is empty */
        uint32_t line, detail, reason;
    } key;
    struct {
        _Atomic uint64_t calls;
        _Atomic double flops, bytes;
    } samples[SAMPLE_KIND_COUNT];
};

struct journal {
    struct journal_header *header; /* NULL when closed */
    struct journal_row *rows;
    struct journal_note *notes;
    char *text;
    struct journal_kernel *kernels;
    char *kernel_text;
    struct journal_site *sites;
    char *site_text;
    size_t size;
    struct guarded_fd file;
    char path[PATH_MAX]; /* empty if the journal is only in memory */
};

/* Starts a journal for the calling process in `folder`, with all its disk space reserved. If that
 * fails, the journal is in memory and a NOTE_UNJOURNALED says why. Fails only without memory. */
int journal_create(struct journal *journal, const char *folder, enum source_role role,
                   const char *run_id);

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

/* Appends a note, unless the key already has this value. Long text is cut. -ENOSPC when full. */
int journal_note(struct journal *journal, const char *key, const char *value);

/* The key's latest value, or NULL. */
const char *journal_find_note(const struct journal *journal, const char *key);

/* Finds or appends the row for a key, in linear time. NULL when the journal is full. */
struct journal_row *journal_row(struct journal *journal, const struct row_key *wanted);

/* Adds a call that brings no work, to a row that is already marked as unknown. Lock-free. */
static inline void journal_row_add_call(struct journal_row *row) {
    atomic_fetch_add_explicit(&row->calls, 1, memory_order_release);
}

/* Adds calls, and the work of them all. Lock-free. */
void journal_row_add(struct journal_row *row, uint64_t calls, const struct work *work);

/* Reads row `index`. Its strings point into the journal. */
void journal_read_row(const struct journal *journal, uint32_t index, struct row *row);

/* Finds or appends the kernel with this name and `facts->op_row`, in linear time. The texts must be
 * UTF-8. NULL when the journal is full. */
struct journal_kernel *journal_kernel(struct journal *journal, const struct journal_kernel *facts,
                                      const char *name, const char *family);

/* Appends UTF-8 text for sites, and gives its offset; 0 when the journal is full. */
uint32_t journal_add_site_text(struct journal *journal, const char *text);

void journal_site_add(struct journal_site *site, enum sample_kind kind, const struct work *work);

/* Reads site `index`. Its strings point into the journal. */
void journal_read_site(const struct journal *journal, uint32_t index, struct site *site);

/* Whether a loaded journal's kernels and sites point only at what it holds. */
bool journal_kernels_are_valid(const struct journal *journal);
bool journal_sites_are_valid(const struct journal *journal);

#endif
