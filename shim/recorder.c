#include "shim/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/filesystem.h"
#include "common/base/text.h"
#include "common/model/notes.h"
#include "common/send/sender.h"
#include "shim/attributes.h"
#include "shim/bus_errors.h"
#include "shim/destination.h"
#include "shim/graphs/captures.h"
#include "shim/hash_slots.h"
#include "shim/libraries.h"
#include "shim/spread.h"

enum {
    INDEX_BITS = 14,
    INDEX_SLOTS = 1 << INDEX_BITS,
    NEAR_BITS = 9,
    INDEX_LIMIT = INDEX_SLOTS / 4 * 3,
    LASTING_NOTES_MAX = 4,
    REPORT_WAIT_MS = 1000,
    EXIT_LOCK_WAIT_MS = 100,
    /* A real wait is worth it only if nobody else would bring the counts to the daemon. Ranks and
     * their launcher wait one after the other, and together stay under two seconds. */
    EXIT_WAIT_MS = 100,
    EXIT_WAIT_ALONE_MS = 600,
    EXIT_WAIT_AS_WRAPPER_MS = 1200,
};

/* Leads from a key's addresses to its row. A slot is filled once, `name` last. */
struct slot {
    _Atomic(const char *) name;
    const char *context, *device;
    uint32_t traits;
    int32_t row; /* -ENOSPC if the journal had no room */
};

struct recorder_gate recorder_gate;

/* Rows that have been seen to have calls, so that an op need not wait for its row to arrive. */
static PER_JOURNAL atomic_bool is_used[JOURNAL_ROWS];

static struct {
    pthread_mutex_t lock; /* for the rest, except for reading these first ones, as every op does */
    struct slot *index;
    struct journal journal;

    atomic_uint index_used;
    bool failed, finished, was_sending, is_forked;
    enum { WITHOUT_BLOCKS, BETWEEN_BLOCKS, IN_BLOCK } place;
    const char *framework, *version;
    struct group_place group;
    _Atomic pid_t owner;
    struct lasting_note {
        const char *key; /* NULL in those that are free */
        struct error value;
    } lasting[LASTING_NOTES_MAX];

    /* Set by recorder_open, and again for each block. */
    bool open;
    struct destination destination;
    /* Shared with forked children: how many have no file, not even an empty one, and have not had
     * their last report stored. NULL if there was no memory. */
    atomic_uint *untraceable_children;
    const unsigned long *python_version; /* NULL before Python 3.11 */
} recorder = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct sender sender; /* under the recorder's lock */

/* The lock is held for these four. */
static void note_framework(void) {
    journal_note(&recorder.journal, NOTE_FRAMEWORK, recorder.framework);
    if (recorder.version[0])
        journal_note(&recorder.journal, NOTE_FRAMEWORK_VERSION, recorder.version);
}

static bool is_untraceable_child(void) {
    return recorder.is_forked && !recorder.journal.path[0] && recorder.untraceable_children;
}

static void describe_process(void) {
    note_framework();
    journal_note(&recorder.journal, NOTE_REASONS_VERSION, REASONS_VERSION);
    ranks_note(&recorder.journal, recorder.destination.scope.text, recorder.group);
}

static bool create_journal(void) {
    if (recorder.index || recorder.failed)
        return !recorder.failed;
    struct slot *index = mmap(NULL, INDEX_SLOTS * sizeof *index, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (recorder.is_forked)
        destination_follow_fork(&recorder.destination);
    const char *folder = recorder.destination.folder, *run_id = recorder.destination.run_id;
    recorder.failed =
        index == MAP_FAILED ||
        (recorder.is_forked ? journal_create_after_fork(&recorder.journal, folder, run_id)
                            : journal_create(&recorder.journal, folder, ROLE_PROCESS, run_id));
    if (recorder.failed)
        return false;
    if (is_untraceable_child())
        ++*recorder.untraceable_children;
    recorder.index = index;
    recorder.owner = getpid();
    describe_process();
    return true;
}

static __attribute__((noinline)) bool get_ready(void) {
    KEEP_ERRNO;
    pthread_mutex_lock(&recorder.lock);
    if (recorder.open && !recorder_gate.rows && create_journal()) {
        if (!recorder.finished)
            sender_start(&sender);
        recorder_gate.rows = recorder.journal.rows;
    }
    bool ready = recorder_gate.rows;
    pthread_mutex_unlock(&recorder.lock);
    return ready;
}

static inline bool is_ready(void) {
    return USUALLY(atomic_load_explicit(&recorder_gate.rows, memory_order_acquire)) || get_ready();
}

/* The sender stops for the fork and comes back with the next op. The child then inherits no
 * half-done work, and Python does not warn of a fork among threads that the job never started. */
static void before_fork(void) {
    KEEP_ERRNO;
    pthread_mutex_lock(&recorder.lock);
    recorder_gate.rows = NULL;
    recorder.was_sending = sender.running;
    if (recorder.owner == getpid())
        sender_stop(&sender);
}

/* From 3.12 on, Python counts the threads just after a fork, and warns if there are two. */
static bool python_would_notice_a_thread(void) {
    enum { PYTHON_3_12 = 0x030C0000, LINKS_WITH_ONE_THREAD = 3 };
    struct stat threads;
    return recorder.python_version && *recorder.python_version >= PYTHON_3_12 &&
           (filesystem_stat("/proc/self/task", &threads, 0) ||
            threads.st_nlink <= LINKS_WITH_ONE_THREAD);
}

/* A remote daemon takes a silent process for dead, and the parent may run no op for hours. */
static void after_fork_in_parent(void) {
    KEEP_ERRNO;
    if (recorder.was_sending && sender.endpoint->is_remote &&
        (sender.folder || !python_would_notice_a_thread()))
        sender_start(&sender);
    pthread_mutex_unlock(&recorder.lock);
}

static void after_fork_in_child(void) {
    KEEP_ERRNO;
    sender_forget(&sender);
    journal_close(&recorder.destination.launch);
    journal_close(&recorder.journal);
    if (recorder.index)
        munmap(recorder.index, INDEX_SLOTS * sizeof *recorder.index);
    recorder.index = NULL;
    recorder.index_used = 0;
    recorder.owner = 0;
    recorder.is_forked = true;
    recorder_gate.is_paused = recorder.failed = recorder.finished = false;
    pthread_mutex_unlock(&recorder.lock);
}

static int open_destination(void) {
    struct destination *destination = &recorder.destination;
    int result = recorder.place == BETWEEN_BLOCKS ? 0 : destination_open(destination);
    sender.endpoint = &destination->endpoint;
    sender.folder = destination->forwards ? destination->folder : NULL;
    sender.counts = &recorder.journal;
    sender.launch = destination->launch.header ? &destination->launch : NULL;
    if (recorder.untraceable_children)
        munmap(recorder.untraceable_children, sizeof(atomic_uint));
    void *shared =
        mmap(NULL, sizeof(atomic_uint), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    recorder.untraceable_children = shared == MAP_FAILED ? NULL : shared;
    return result;
}

int recorder_open(const char *framework, const char *version) {
    if (recorder.open)
        return 0;
    KEEP_ERRNO;
    recorder.framework = framework;
    recorder.version = version;
    recorder.python_version = library_global("Py_Version");
    /* A journal that is to be renewed starts in memory. */
    const bool is_in_block = recorder.place == IN_BLOCK;
    recorder.place = is_in_block ? BETWEEN_BLOCKS : recorder.place;
    int result = open_destination();
    if (!result)
        result = -pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    if (!result) {
        bus_errors_guard(&recorder.journal);
        pthread_mutex_lock(&recorder.lock);
        recorder.open = create_journal();
        result = recorder.open ? 0 : -ENOMEM;
        /* A launcher may never run an op, and still has the wrapper's work to do. And only a report
         * can tell of a process that has no file. */
        if (recorder.open && (sender.folder || !recorder.journal.path[0]))
            sender_start(&sender);
        pthread_mutex_unlock(&recorder.lock);
    }
    if (!result && is_in_block)
        result = recorder_switch(true);
    return result;
}

static int renew_journal(void) {
    int result =
        journal_renew(&recorder.journal, recorder.destination.folder, recorder.destination.run_id);
    for (size_t i = 0; !result && i < LASTING_NOTES_MAX && recorder.lasting[i].key; i++)
        journal_note(&recorder.journal, recorder.lasting[i].key, recorder.lasting[i].value.text);
    return result;
}

int recorder_switch(bool is_recording) {
    pthread_mutex_lock(&recorder.lock);
    int result = recorder.open && !create_journal() ? -ENOMEM : 0;
    recorder.place = is_recording ? IN_BLOCK : BETWEEN_BLOCKS;
    if (recorder.open && !result) {
        sender_stop(&sender);
        sender_forget(&sender);
        memset(&recorder.destination, 0, sizeof recorder.destination);
        result = open_destination();
        result = result ? result : renew_journal();
        recorder.is_forked = false;
        recorder.finished = result != 0;
        recorder_gate.rows = NULL;
        describe_process();
    }
    pthread_mutex_unlock(&recorder.lock);
    return result;
}

bool recorder_is_forked(void) {
    return recorder.is_forked;
}

const char *recorder_report(void) {
    if (!is_ready() || recorder.place == BETWEEN_BLOCKS)
        return NULL;
    pthread_mutex_lock(&recorder.lock);
    if (!recorder.finished)
        sender_flush(&sender, deadline_in(REPORT_WAIT_MS));
    pthread_mutex_unlock(&recorder.lock);
    return recorder.destination.run_id;
}

static inline uint32_t traits_of(const struct row_key *key) {
    return key->kind | key->phase << 4 | key->op_class << 8 | key->dtype << 16 |
           (uint32_t)key->to_dtype << 24;
}

/* The key's slot, or NULL; then `*vacant` is where it would go. */
static inline struct slot *find_slot(const struct row_key *key, struct slot **vacant) {
    uint32_t traits = traits_of(key);
    uint64_t hash = (traits * SPREAD + (uintptr_t)key->name + 3 * (uintptr_t)key->device +
                     5 * (uintptr_t)key->context) *
                    SPREAD;
    for (size_t probe = 0;; probe++) {
        struct slot *slot = &recorder.index[probe_slot(hash, probe, NEAR_BITS, INDEX_BITS)];
        const char *name = atomic_load_explicit(&slot->name, memory_order_acquire);
        if (RARELY(!name)) {
            *vacant = slot;
            return NULL;
        }
        if (USUALLY((name == key->name) & (slot->traits == traits) & (slot->device == key->device) &
                    (slot->context == key->context)))
            return slot;
    }
}

static __attribute__((noinline)) struct slot *add_slot(const struct row_key *key) {
    if (recorder.index_used >= INDEX_LIMIT)
        return NULL;
    pthread_mutex_lock(&recorder.lock);
    struct slot *vacant = NULL, *slot = find_slot(key, &vacant);
    if (!slot && recorder.index_used < INDEX_LIMIT) {
        slot = vacant;
        slot->context = key->context;
        slot->device = key->device;
        slot->traits = traits_of(key);
        const struct journal_row *row = journal_row(&recorder.journal, key);
        slot->row = row ? (int32_t)(row - recorder.journal.rows) : -ENOSPC;
        slot->name = key->name;
        recorder.index_used++;
    }
    pthread_mutex_unlock(&recorder.lock);
    return slot;
}

static inline int row_of(const struct row_key *key) {
    if (!is_ready())
        return -ENOSPC;
    struct slot *vacant, *slot = find_slot(key, &vacant);
    if (!slot)
        slot = add_slot(key);
    return slot ? slot->row : -ENOSPC;
}

void recorder_count(const struct row_key *key, const struct work *work) {
    if (atomic_load_explicit(&recorder_gate.is_paused, memory_order_relaxed))
        return;
    const int row = row_of(key);
    if (row < 0)
        recorder_drop();
    else if (USUALLY(!captures_are_open()) || !captures_take_call((uint32_t)row, key, work))
        journal_row_add(&recorder.journal.rows[row], 1, work);
}

void recorder_pause(bool is_paused) {
    recorder_gate.is_paused = is_paused;
}

int recorder_find_row(const struct row_key *key) {
    return row_of(key);
}

int recorder_start_row(const struct row_key *key, bool *is_new) {
    const int row = row_of(key);
    *is_new = false;
    if (RARELY(row < 0))
        return row;
    __builtin_prefetch(&recorder.journal.rows[row], 1);
    if (RARELY(!is_used[row])) {
        *is_new = !journal_row_has_calls(&recorder.journal.rows[row]);
        is_used[row] = !*is_new;
    }
    return row;
}

struct journal *recorder_journal(void) {
    return is_ready() ? &recorder.journal : NULL;
}

struct journal *recorder_own_journal(void) {
    return recorder.owner && recorder.owner == getpid() ? &recorder.journal : NULL;
}

void recorder_drop(void) {
    if (is_ready())
        journal_add(&recorder.journal, &recorder.journal.header->dropped_calls, 1);
}

void recorder_count_step(void) {
    if (!is_ready())
        return;
    /* The daemon tells side-by-side processes from successive ones by this time. */
    journal_set(&recorder.journal, &recorder.journal.header->updated_ms, (uint64_t)wall_ms());
    journal_add(&recorder.journal, &recorder.journal.header->steps, 1);
}

void recorder_note(const char *key, const char *value) {
    if (!is_ready())
        return;
    pthread_mutex_lock(&recorder.lock);
    journal_note(&recorder.journal, key, value);
    pthread_mutex_unlock(&recorder.lock);
}

void recorder_note_flag(const char *prefix, const char *name) {
    char key[NOTE_KEY_MAX];
    snprintf(key, sizeof key, "%s%s", prefix, name);
    recorder_note(key, "1");
}

void recorder_note_for_good(const char *key, const char *value) {
    recorder_note(key, value);
    pthread_mutex_lock(&recorder.lock);
    for (size_t i = 0; i < LASTING_NOTES_MAX; i++) {
        struct lasting_note *note = &recorder.lasting[i];
        if (!note->key || strcmp(note->key, key) == 0) {
            note->key = key;
            utf8_copy(note->value.text, sizeof note->value.text, value);
            break;
        }
    }
    pthread_mutex_unlock(&recorder.lock);
}

void recorder_name_framework(const char *framework, const char *version) {
    if (!is_ready())
        return;
    pthread_mutex_lock(&recorder.lock);
    recorder.framework = framework;
    recorder.version = version;
    note_framework();
    pthread_mutex_unlock(&recorder.lock);
}

void recorder_refresh_rank(void) {
    if (!is_ready())
        return;
    pthread_mutex_lock(&recorder.lock);
    ranks_note(&recorder.journal, recorder.destination.scope.text, recorder.group);
    pthread_mutex_unlock(&recorder.lock);
}

void recorder_join_group(struct group_place place) {
    pthread_mutex_lock(&recorder.lock);
    recorder.group = place;
    pthread_mutex_unlock(&recorder.lock);
    recorder_refresh_rank();
}

static int64_t exit_wait_ms(void) {
    if (sender.endpoint->is_remote && sender.folder)
        return sender.launch ? EXIT_WAIT_AS_WRAPPER_MS : EXIT_WAIT_ALONE_MS;
    return journal_why_unkept(&recorder.journal) ? EXIT_WAIT_ALONE_MS : EXIT_WAIT_MS;
}

/* exit may be called from a signal handler that interrupted the holder of the lock. */
static bool lock_at_exit(void) {
    struct timespec limit = timespec_from_ms(wall_ms() + EXIT_LOCK_WAIT_MS);
    return recorder.open && recorder.owner == getpid() &&
           pthread_mutex_timedlock(&recorder.lock, &limit) == 0;
}

void recorder_note_at_exit(const char *key, const char *value) {
    if (!lock_at_exit())
        return;
    journal_note(&recorder.journal, key, value);
    pthread_mutex_unlock(&recorder.lock);
}

void recorder_finish(void) {
    if (!lock_at_exit())
        return;
    recorder.finished = true;
    if (!recorder.is_forked && recorder.untraceable_children && *recorder.untraceable_children)
        journal_note(&recorder.journal, NOTE_BLIND_PREFIX BLIND_LOST_COUNTS,
                     "a forked process could make no journal, and ended without a last report");
    /* The journal stays mapped: other threads may run ops until the process is gone. */
    if (sender_finish(&sender, deadline_in(exit_wait_ms())) == 0 && is_untraceable_child())
        --*recorder.untraceable_children;
    pthread_mutex_unlock(&recorder.lock);
}
