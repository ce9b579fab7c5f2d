/* The journal's layout, and everything that is written to its file but the counts of rows. */
#include "common/format/journal_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/notes.h"

_Static_assert(sizeof(struct journal_row) == 64, "the row layout is part of the format");
_Static_assert(sizeof(struct journal_kernel) == 32, "the kernel layout is part of the format");
_Static_assert(sizeof(struct journal_site) == 80, "the site layout is part of the format");
_Static_assert(sizeof(struct journal_header) == 512, "the header layout is part of the format");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the formats are little-endian");

enum { FEWEST_ROWS = JOURNAL_ROWS / 16 };

#define LARGEST_NUMBER ((UINT64_MAX - JOURNAL_ZERO) / JOURNAL_UNIT)

/* Of a part that version 1 lacks, and so does a launch. */
static size_t later_capacity(const struct journal_header *header, size_t entries) {
    return header->version >= FIRST_CHECKED_VERSION && header->row_capacity ? entries : 0;
}

static struct journal_extent extent_of_numbers(void *start, _Atomic uint32_t *used, size_t capacity,
                                               size_t size) {
    return (struct journal_extent){start, used, capacity, size,
                                   .counter_words = (1u << size / sizeof(uint64_t)) - 1};
}

struct journal_extent journal_extent(const struct journal *journal, enum journal_part part) {
    struct journal_header *header = journal->header;
    const size_t row_key = offsetof(struct journal_row, name);
    const size_t kernel_key = offsetof(struct journal_kernel, op_row);
    const struct journal_extent extents[PART_COUNT] = {
        [PART_ROWS] = {(char *)journal->own_rows, &header->row_count, header->row_capacity,
                       sizeof *journal->rows, row_key,
                       offsetof(struct journal_row, unknown_in_version_1) - row_key, 0x1F},
        [PART_NOTES] = {(char *)journal->notes, &header->note_count, header->note_capacity,
                        sizeof *journal->notes, 0, sizeof *journal->notes, 0},
        [PART_TEXT] = {journal->text, &header->text_size, header->text_capacity, 1, 0, 1, 0},
        [PART_KERNELS] = {(char *)journal->kernels, &header->kernel_count, header->kernel_capacity,
                          sizeof *journal->kernels, kernel_key,
                          sizeof *journal->kernels - kernel_key, 0x3},
        [PART_KERNEL_TEXT] = {journal->kernel_text, &header->kernel_text_size,
                              header->kernel_text_capacity, 1, 0, 1, 0},
        [PART_SITES] = {(char *)journal->sites, &header->site_count, header->site_capacity,
                        sizeof *journal->sites, 0, sizeof journal->sites->key, 0x3F0},
        [PART_SITE_TEXT] = {journal->site_text, &header->site_text_size, header->site_text_capacity,
                            1, 0, 1, 0},
        [PART_ROW_TIMES] = extent_of_numbers(journal->row_times, &header->row_time_count,
                                             later_capacity(header, header->row_capacity),
                                             sizeof *journal->row_times),
        [PART_SITE_FACTS] = extent_of_numbers(journal->site_facts, &header->site_fact_count,
                                              later_capacity(header, header->site_capacity),
                                              sizeof *journal->site_facts),
        [PART_MARKS] =
            extent_of_numbers(journal->marks, &header->mark_count,
                              later_capacity(header, MARK_SLOTS), sizeof *journal->marks),
    };
    return extents[part];
}

size_t journal_size_for(const struct journal_header *header) {
    return JOURNAL_HEADER_SIZE + header->row_capacity * sizeof(struct journal_row) +
           header->note_capacity * sizeof(struct journal_note) + header->text_capacity +
           header->kernel_capacity * sizeof(struct journal_kernel) + header->kernel_text_capacity +
           header->site_capacity * sizeof(struct journal_site) + header->site_text_capacity +
           later_capacity(header, header->row_capacity) * sizeof(struct journal_row_time) +
           later_capacity(header, header->site_capacity) * sizeof(struct journal_site_facts) +
           later_capacity(header, MARK_SLOTS) * sizeof(struct journal_mark);
}

static void find_parts(struct journal *journal, struct journal_header *header, char *mirror) {
    char *base = (char *)header;
    journal->size = journal_size_for(header);
    journal->mirror = mirror;
    journal->rows = (struct journal_row *)(mirror + JOURNAL_HEADER_SIZE);
    journal->header = header;
    journal->own_rows = (struct journal_row *)(base + JOURNAL_HEADER_SIZE);
    journal->notes = (struct journal_note *)(journal->own_rows + header->row_capacity);
    journal->text = (char *)(journal->notes + header->note_capacity);
    journal->kernels = (struct journal_kernel *)(journal->text + header->text_capacity);
    journal->kernel_text = (char *)(journal->kernels + header->kernel_capacity);
    journal->sites = (struct journal_site *)(journal->kernel_text + header->kernel_text_capacity);
    journal->site_text = (char *)(journal->sites + header->site_capacity);
    if (!later_capacity(header, 1))
        return;
    journal->row_times =
        (struct journal_row_time *)(journal->site_text + header->site_text_capacity);
    journal->site_facts = (struct journal_site_facts *)(journal->row_times + header->row_capacity);
    journal->marks = (struct journal_mark *)(journal->site_facts + header->site_capacity);
}

int journal_map(struct journal *journal, const struct journal_header *header, int fd) {
    const int access = PROT_READ | PROT_WRITE, memory = MAP_PRIVATE | MAP_ANONYMOUS;
    size_t size = journal_size_for(header);
    char *base = mmap(NULL, size, access, memory, -1, 0);
    if (base == MAP_FAILED)
        return -ENOMEM;
    char *mirror = mmap(NULL, size, access, fd < 0 ? memory : MAP_SHARED, fd, 0);
    if (mirror == MAP_FAILED) {
        munmap(base, size);
        return -ENOMEM;
    }
    journal->mapped_size = size;
    find_parts(journal, memcpy(base, header, sizeof *header), mirror);
    return 0;
}

int journal_take_place(struct journal *journal, struct journal *next) {
    const int over = MREMAP_MAYMOVE | MREMAP_FIXED;
    if (next->size > journal->mapped_size ||
        mremap(next->mirror, next->size, next->size, over, journal->mirror) == MAP_FAILED)
        return -ENOMEM;
    if (mremap(next->header, next->size, next->size, over, journal->header) == MAP_FAILED)
        memcpy(journal->header, next->header, next->size);
    find_parts(journal, journal->header, journal->mirror);
    guarded_fd_close(&journal->file);
    journal->file = next->file;
    journal->mirror_state = MIRROR_WHOLE;
    memcpy(journal->path, next->path, sizeof journal->path);
    *next = (struct journal){0};
    return 0;
}

void journal_close(struct journal *journal) {
    if (journal->header) {
        munmap(journal->header, journal->mapped_size);
        munmap(journal->mirror, journal->mapped_size);
    }
    guarded_fd_close(&journal->file);
    *journal = (struct journal){0};
}

static uint32_t hash_bytes(uint32_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x01000193u;
    return hash;
}

uint32_t journal_identity_hash(const struct journal_header *header) {
    const uint32_t capacities[] = {header->kernel_capacity, header->kernel_text_capacity,
                                   header->site_capacity, header->site_text_capacity};
    uint32_t hash = hash_bytes(JOURNAL_EMPTY_SEAL, header, offsetof(struct journal_header, state));
    return hash_bytes(hash, capacities, sizeof capacities);
}

uint64_t journal_extend_seal(uint64_t seal, const struct journal_extent *extent, uint32_t used) {
    uint32_t hash = (uint32_t)seal;
    for (size_t i = seal >> 32; i < used; i++)
        hash = extent->fixed_size
                   ? hash_bytes(hash, extent->start + i * extent->entry_size + extent->fixed_at,
                                extent->fixed_size)
                   : hash_bytes(hash, "", 1); /* so that their count is checked too */
    return (uint64_t)used << 32 | hash;
}

void journal_leave_file(struct journal *journal) {
    int saved_errno = errno, expected = MIRROR_WHOLE;
    if (!atomic_compare_exchange_strong(&journal->mirror_state, &expected, MIRROR_CHANGING))
        return;
    if (mmap(journal->mirror, journal->size, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
        journal->mirror_state = MIRROR_WHOLE;
    } else {
        journal->mirror_state = MIRROR_REPLACED;
        /* What it still holds would pass for all of this process's work. */
        struct stat file;
        int fd = guarded_fd_stat(&journal->file, &file);
        while (fd >= 0 && ftruncate(fd, 0) && errno == EINTR)
            continue;
    }
    errno = saved_errno;
}

/* A launch is written seldom, and by a wrapper that cannot take a SIGBUS, so it uses no mapping. */
static void write_mirror(struct journal *journal, const void *place, const void *bytes,
                         size_t size) {
    size_t offset = (size_t)((const char *)place - (const char *)journal->header);
    if (journal->header->role == ROLE_LAUNCH) {
        struct stat file;
        int fd = guarded_fd_stat(&journal->file, &file);
        if (fd >= 0 && journal->mirror_state == MIRROR_WHOLE &&
            ((size_t)file.st_size != journal->size ||
             pwrite(fd, bytes, size, (off_t)offset) != (ssize_t)size))
            journal_leave_file(journal);
    } else if (size == sizeof(uint64_t) && offset % sizeof(uint64_t) == 0) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
        *(_Atomic uint64_t *)(journal->mirror + offset) = word;
    } else {
        memcpy(journal->mirror + offset, bytes, size);
    }
}

void journal_mirror_number(struct journal *journal, const void *number, uint64_t value) {
    uint64_t coded =
        (value < LARGEST_NUMBER ? value : LARGEST_NUMBER) * JOURNAL_UNIT + JOURNAL_ZERO;
    write_mirror(journal, number, &coded, sizeof coded);
}

void journal_set(struct journal *journal, _Atomic uint64_t *number, uint64_t value) {
    *number = value;
    journal_mirror_number(journal, number, value);
}

void journal_add(struct journal *journal, _Atomic uint64_t *number, uint64_t amount) {
    *number += amount;
    *(_Atomic uint64_t *)(journal->mirror + ((char *)number - (char *)journal->header)) +=
        amount * JOURNAL_UNIT;
}

void journal_publish(struct journal *journal, enum journal_part part, uint32_t used) {
    const struct journal_extent extent = journal_extent(journal, part);
    const char *first = extent.start + *extent.used * extent.entry_size;
    const char *end = extent.start + used * extent.entry_size;
    write_mirror(journal, first, first, (size_t)(end - first));
    for (const char *entry = first; extent.counter_words && entry < end; entry += extent.entry_size)
        for (unsigned word = 0; extent.counter_words >> word; word++)
            if (extent.counter_words >> word & 1)
                journal_mirror_number(journal, entry + word * sizeof(uint64_t), 0);
    uint64_t *seal = &journal->header->seals[part];
    *seal = journal_extend_seal(*seal, &extent, used);
    write_mirror(journal, seal, seal, sizeof *seal);
    *extent.used = used;
}

/* The coded state shares a word with a count that the file does not use. */
static void set_state(struct journal *journal, enum source_state state) {
    journal->header->state = state;
    journal_mirror_number(journal, &journal->header->state, state);
}

void journal_end(struct journal *journal) {
    journal_set(journal, &journal->header->updated_ms, (uint64_t)wall_ms());
    set_state(journal, STATE_EXITED);
}

static void write_header(struct journal *journal) {
    struct journal_header *header = journal->header;
    header->identity_hash = journal_identity_hash(header);
    for (size_t part = 0; part < PART_COUNT; part++)
        header->seals[part] = JOURNAL_EMPTY_SEAL;
    write_mirror(journal, header, header, sizeof *header);
    set_state(journal, STATE_RUNNING);
    _Atomic uint64_t *const numbers[] = {JOURNAL_HEADER_NUMBERS(header)};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        journal_mirror_number(journal, numbers[i], *numbers[i]);
    for (size_t i = 0; i < HEALTH_NUMBER_COUNT; i++)
        journal_mirror_number(journal, &header->health[i], 0);
    journal_publish(journal, PART_TEXT, 1); /* the empty string */
}

/* A write to a mapped page that has no disk block is a SIGBUS, so every block is claimed now. */
static int reserve(int fd, size_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return -EFBIG; /* trying would raise SIGXFSZ */
    /* On btrfs a rewritten page needs a new block, unless the file opts out. */
    int attributes = FS_NOCOW_FL, result;
    ioctl(fd, FS_IOC_SETFLAGS, &attributes);
    while ((result = posix_fallocate(fd, 0, (off_t)size)) == EINTR)
        continue;
    return result && ftruncate(fd, 0) ? -errno : -result;
}

static int fill_file(struct journal *journal, struct journal_header header, bool may_shrink) {
    uint32_t *const capacities[] = {&header.row_capacity,    &header.text_capacity,
                                    &header.kernel_capacity, &header.kernel_text_capacity,
                                    &header.site_capacity,   &header.site_text_capacity};
    int fd = journal->file.number, result = reserve(fd, journal_size_for(&header));
    /* Only a large model needs most of the room for sites. */
    if (result) {
        header.site_capacity /= 4;
        header.site_text_capacity /= 4;
        result = reserve(fd, journal_size_for(&header));
    }
    while (result && may_shrink && header.row_capacity > FEWEST_ROWS) {
        for (size_t i = 0; i < COUNT_OF(capacities); i++)
            *capacities[i] /= 2;
        result = reserve(fd, journal_size_for(&header));
    }
    if (!result)
        result = journal_map(journal, &header, fd);
    if (!result)
        write_header(journal);
    return result;
}

static int create_file(struct journal *journal, const char *folder,
                       const struct journal_header *header, bool may_shrink) {
    char unfinished[PATH_MAX], path[PATH_MAX];
    snprintf(unfinished, sizeof unfinished, "%s/%s" JOURNAL_UNFINISHED_SUFFIX, folder,
             header->source_id);
    if (snprintf(path, sizeof path, "%s/%s.%s" JOURNAL_SUFFIX, folder, header->run_id,
                 header->source_id) >= (int)sizeof path)
        return -ENAMETOOLONG;
    int fd = open(unfinished, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    int result = guarded_fd_adopt(&journal->file, fd);
    if (!result && flock(journal->file.number, LOCK_EX | LOCK_NB))
        result = -errno;
    bool is_kept = !result;
    if (!result)
        result = fill_file(journal, *header, may_shrink);
    is_kept &= !result || header->role == ROLE_PROCESS;
    if (is_kept && rename(unfinished, path) == 0) {
        memcpy(journal->path, path, sizeof path);
        return result;
    }
    result = result ? result : -errno;
    unlink(unfinished);
    journal_close(journal);
    return result;
}

int journal_count_files(const char *folder) {
    DIR *entries = opendir(folder);
    if (!entries)
        return 0;
    int count = 0;
    for (const struct dirent *entry; count < JOURNAL_FILES_MAX && (entry = readdir(entries));)
        count += text_ends_with(entry->d_name, JOURNAL_SUFFIX);
    closedir(entries);
    return count;
}

int journal_file_create(struct journal *journal, const char *folder,
                        const struct journal_header *header, bool may_shrink, struct error *why) {
    if (!folder || !*folder)
        error_set(why, "no folder was given for journals");
    else if (journal_count_files(folder) == JOURNAL_FILES_MAX)
        error_set(why, "%s is at its limit of %d journals", folder, JOURNAL_FILES_MAX);
    else if ((errno = -create_file(journal, folder, header, may_shrink)))
        fail_errno(why, "cannot keep a journal in %s", folder);
    if (journal->header)
        return 0;
    int result = journal_map(journal, header, -1);
    if (!result)
        write_header(journal);
    return result;
}

bool journal_parse_name(const char *path, struct journal_name *name) {
    const char *run = text_file_name(path), *dot = strchr(run, '.');
    if (!dot || dot - run > ID_MAX || strlen(dot) != 1 + SOURCE_ID_DIGITS + strlen(JOURNAL_SUFFIX))
        return false;
    snprintf(name->run_id, sizeof name->run_id, "%.*s", (int)(dot - run), run);
    snprintf(name->source_id, sizeof name->source_id, "%.*s", SOURCE_ID_DIGITS, dot + 1);
    return id_is_valid(name->run_id) && id_is_valid(name->source_id);
}

const char *journal_why_unkept(const struct journal *journal) {
    const char *why = journal_find_note(journal, NOTE_UNJOURNALED);
    struct stat file;
    if (why)
        return why;
    bool is_open = guarded_fd_stat(&journal->file, &file) >= 0;
    if (journal->mirror_state != MIRROR_WHOLE || (is_open && (size_t)file.st_size != journal->size))
        return "its journal was cut short or overwritten, or the disk failed under it";
    return is_open && !file.st_nlink ? "its journal was deleted" : NULL;
}

void journal_delete_file(struct journal *journal) {
    if (journal->path[0])
        unlink(journal->path);
}
