#include "common/journal.h"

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

#include "common/clock.h"
#include "common/notes.h"
#include "common/text.h"

_Static_assert(sizeof(struct journal_row) == 64, "the row layout is part of the format");
_Static_assert(sizeof(struct journal_kernel) == 32, "the kernel layout is part of the format");
_Static_assert(sizeof(struct journal_site) == 80, "the site layout is part of the format");
_Static_assert(sizeof(struct journal_header) == 312, "the header layout is part of the format");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the formats are little-endian");

enum {
    TEXT_SIZE = 256 << 10,
    KERNEL_TEXT_SIZE = 384 << 10,
    SITE_TEXT_SIZE = 192 << 10,
    TEXT_KEPT_FOR_NOTES = 32 << 10, /* a flood of op names must not crowd out the rank */
    LARGEST_FILE = 64 << 20,
};

static size_t size_for(const struct journal_header *header) {
    return JOURNAL_HEADER_SIZE + header->row_capacity * sizeof(struct journal_row) +
           header->note_capacity * sizeof(struct journal_note) + header->text_capacity +
           header->kernel_capacity * sizeof(struct journal_kernel) + header->kernel_text_capacity +
           header->site_capacity * sizeof(struct journal_site) + header->site_text_capacity;
}

/* Maps the file at `fd`, or memory if `fd` is negative, laid out for `header`. */
static int map(struct journal *journal, int fd, const struct journal_header *header) {
    size_t size = size_for(header);
    char *base = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return -ENOMEM;
    journal->size = size;
    journal->header = memcpy(base, header, sizeof *header);
    journal->rows = (struct journal_row *)(base + JOURNAL_HEADER_SIZE);
    journal->notes = (struct journal_note *)(journal->rows + header->row_capacity);
    journal->text = (char *)(journal->notes + header->note_capacity);
    journal->kernels = (struct journal_kernel *)(journal->text + header->text_capacity);
    journal->kernel_text = (char *)(journal->kernels + header->kernel_capacity);
    journal->sites = (struct journal_site *)(journal->kernel_text + header->kernel_text_capacity);
    journal->site_text = (char *)(journal->sites + header->site_capacity);
    return 0;
}

/* A write to a mapped page that has no disk block is a SIGBUS, so every block is claimed now. */
static int reserve(int fd, size_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return -EFBIG; /* trying would raise SIGXFSZ */
    /* On btrfs a rewritten page needs a new block, unless the file opts out. */
    int attributes = FS_NOCOW_FL;
    ioctl(fd, FS_IOC_SETFLAGS, &attributes);
    int result;
    while ((result = posix_fallocate(fd, 0, (off_t)size)) == EINTR)
        continue;
    return -result;
}

static int create_file(struct journal *journal, const char *folder,
                       const struct journal_header *header) {
    char unfinished[PATH_MAX];
    snprintf(unfinished, sizeof unfinished, "%s/%s" JOURNAL_UNFINISHED_SUFFIX, folder,
             header->source_id);
    if (snprintf(journal->path, sizeof journal->path, "%s/%s" JOURNAL_SUFFIX, folder,
                 header->source_id) >= (int)sizeof journal->path)
        return -ENAMETOOLONG;
    int fd = open(unfinished, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    int result = guarded_fd_adopt(&journal->file, fd);
    fd = journal->file.number;
    if (!result && flock(fd, LOCK_EX | LOCK_NB))
        result = -errno;
    if (!result)
        result = reserve(fd, size_for(header));
    if (!result)
        result = map(journal, fd, header);
    if (!result && rename(unfinished, journal->path))
        result = -errno;
    if (result)
        unlink(unfinished);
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

static int try_folder(struct journal *journal, const char *folder,
                      const struct journal_header *header, struct error *error) {
    if (!folder || !*folder)
        return fail(error, ENOENT, "no folder was given for journals");
    if (journal_count_files(folder) == JOURNAL_FILES_MAX)
        return fail(error, EDQUOT, "%s is at its limit of %d journals", folder, JOURNAL_FILES_MAX);
    errno = -create_file(journal, folder, header);
    return errno ? fail_errno(error, "cannot keep a journal in %s", folder) : 0;
}

int journal_create(struct journal *journal, const char *folder, enum source_role role,
                   const char *run_id) {
    int64_t now = wall_ms();
    struct journal_header header = {
        .version = JOURNAL_VERSION,
        .role = role,
        .row_capacity = role == ROLE_PROCESS ? JOURNAL_ROWS : 0,
        .note_capacity = JOURNAL_NOTES,
        .text_capacity = TEXT_SIZE,
        .kernel_capacity = role == ROLE_PROCESS ? JOURNAL_KERNELS : 0,
        .kernel_text_capacity = role == ROLE_PROCESS ? KERNEL_TEXT_SIZE : 0,
        .site_capacity = role == ROLE_PROCESS ? JOURNAL_SITES : 0,
        .site_text_capacity = role == ROLE_PROCESS ? SITE_TEXT_SIZE : 0,
        .pid = (uint32_t)getpid(),
        .started_ms = now,
        .updated_ms = now,
        .text_size = 1,
    };
    memcpy(header.magic, JOURNAL_MAGIC, sizeof header.magic);
    snprintf(header.run_id, sizeof header.run_id, "%s", run_id);
    id_generate(header.source_id, SOURCE_ID_DIGITS);

    *journal = (struct journal){0};
    struct error why;
    if (try_folder(journal, folder, &header, &why)) {
        journal_close(journal);
        if (map(journal, -1, &header))
            return -ENOMEM;
        journal_note(journal, NOTE_UNJOURNALED, why.text);
    }
    char host[HOST_NAME_MAX + 1] = "";
    if (gethostname(host, sizeof host - 1) == 0)
        journal_note(journal, NOTE_HOST, host);
    return 0;
}

void journal_close(struct journal *journal) {
    if (journal->header)
        munmap(journal->header, journal->size);
    guarded_fd_close(&journal->file);
    *journal = (struct journal){0};
}

void journal_end(struct journal *journal) {
    journal->header->updated_ms = wall_ms();
    journal->header->state = STATE_EXITED;
}

void journal_delete_file(struct journal *journal) {
    if (journal->path[0])
        unlink(journal->path);
}

static bool sizes_are_valid(const struct journal_header *header) {
    const uint32_t used_and_room[][2] = {{header->row_count, header->row_capacity},
                                         {header->note_count, header->note_capacity},
                                         {header->text_size, header->text_capacity},
                                         {header->kernel_count, header->kernel_capacity},
                                         {header->kernel_text_size, header->kernel_text_capacity},
                                         {header->site_count, header->site_capacity},
                                         {header->site_text_size, header->site_text_capacity}};
    for (size_t i = 0; i < COUNT_OF(used_and_room); i++)
        if (used_and_room[i][0] > used_and_room[i][1])
            return false;
    bool is_aligned =
        (header->text_capacity | header->kernel_text_capacity) % sizeof(uint64_t) == 0;
    return is_aligned && header->text_size > 0 && size_for(header) <= LARGEST_FILE;
}

static int check_header(const struct journal_header *header, struct error *error) {
    if (memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return fail(error, EBADMSG, "it is not an ampprof journal");
    if (header->version > JOURNAL_VERSION)
        return fail(error, EBADMSG, "its format is %u, from a newer ampprof; this one reads %d",
                    header->version, JOURNAL_VERSION);
    if (header->version == 0 || !sizes_are_valid(header) ||
        !memchr(header->run_id, 0, sizeof header->run_id) ||
        !memchr(header->source_id, 0, sizeof header->source_id))
        return fail(error, EBADMSG, "its header is damaged");
    return 0;
}

static bool offsets_are_valid(const struct journal *journal) {
    uint32_t size = journal->header->text_size;
    bool valid = journal->text[size - 1] == '\0';
    for (uint32_t i = 0; i < journal->header->row_count; i++) {
        const struct journal_row *row = &journal->rows[i];
        valid &= row->name < size && row->context < size && row->device < size;
    }
    for (uint32_t i = 0; i < journal->header->note_count; i++)
        valid &= journal->notes[i].key < size && journal->notes[i].value < size;
    return valid;
}

static int read_exactly(int fd, void *into, size_t size, off_t offset, struct error *error) {
    ssize_t got = pread(fd, into, size, offset);
    if (got < 0)
        return fail_errno(error, "cannot read it");
    return (size_t)got == size ? 0 : fail(error, EBADMSG, "it is cut short");
}

int journal_load(struct journal *journal, int fd, struct error *error) {
    *journal = (struct journal){0};
    struct journal_header header;
    int result = read_exactly(fd, &header, sizeof header, 0, error);
    if (!result)
        result = check_header(&header, error);
    if (result)
        return result;
    if (map(journal, -1, &header))
        return fail(error, ENOMEM, "out of memory");
    /* Most of a journal is unused, and a backlog may have thousands of them. */
    const struct {
        void *start;
        size_t size;
    } parts[] = {{journal->rows, header.row_count * sizeof *journal->rows},
                 {journal->notes, header.note_count * sizeof *journal->notes},
                 {journal->text, header.text_size},
                 {journal->kernels, header.kernel_count * sizeof *journal->kernels},
                 {journal->kernel_text, header.kernel_text_size},
                 {journal->sites, header.site_count * sizeof *journal->sites},
                 {journal->site_text, header.site_text_size},
                 {(char *)journal->header + journal->size - 1, 1}};
    for (size_t i = 0; !result && i < COUNT_OF(parts); i++)
        result = read_exactly(fd, parts[i].start, parts[i].size,
                              (char *)parts[i].start - (char *)journal->header, error);
    if (!result && !(offsets_are_valid(journal) && journal_kernels_are_valid(journal) &&
                     journal_sites_are_valid(journal)))
        result = fail(error, EBADMSG, "its names are damaged");
    if (result)
        journal_close(journal);
    return result;
}

/* Copies `text` to the free space at `*end` and moves `*end` past it. Nobody sees the copy until
 * text_size is raised. NULL if the space below `limit` might be too small. */
static const char *stage_text(struct journal *journal, uint32_t *end, uint32_t limit,
                              const char *text, size_t longest) {
    size_t room = strnlen(text, longest) * 3; /* a malformed byte becomes three */
    room = (room < longest ? room : longest) + 1;
    if (*end + room > limit)
        return NULL;
    char *copy = journal->text + *end;
    *end += (uint32_t)utf8_copy(copy, room, text) + 1;
    return copy;
}

static uint32_t offset_of(const struct journal *journal, const char *text) {
    return (uint32_t)(text - journal->text);
}

const char *journal_find_note(const struct journal *journal, const char *key) {
    for (uint32_t i = journal->header->note_count; i-- > 0;)
        if (strcmp(journal->text + journal->notes[i].key, key) == 0)
            return journal->text + journal->notes[i].value;
    return NULL;
}

int journal_note(struct journal *journal, const char *key, const char *value) {
    struct journal_header *header = journal->header;
    uint32_t end = header->text_size;
    key = stage_text(journal, &end, header->text_capacity, key, NOTE_KEY_MAX);
    value = stage_text(journal, &end, header->text_capacity, value, NOTE_VALUE_MAX);
    if (!key || !value)
        return -ENOSPC;
    const char *current = journal_find_note(journal, key);
    if (current && strcmp(current, value) == 0)
        return 0;
    if (header->note_count == header->note_capacity)
        return -ENOSPC;
    journal->notes[header->note_count] =
        (struct journal_note){offset_of(journal, key), offset_of(journal, value)};
    header->text_size = end;
    header->note_count++;
    return 0;
}

static bool row_matches(const struct journal *journal, const struct journal_row *row,
                        const struct row_key *key) {
    return row->kind == key->kind && row->op_class == key->op_class && row->dtype == key->dtype &&
           row->to_dtype == key->to_dtype && row->phase == key->phase &&
           strcmp(journal->text + row->name, key->name) == 0 &&
           strcmp(journal->text + row->context, key->context) == 0 &&
           strcmp(journal->text + row->device, key->device) == 0;
}

struct journal_row *journal_row(struct journal *journal, const struct row_key *wanted) {
    struct journal_header *header = journal->header;
    uint32_t end = header->text_size;
    /* Compare the names as they would be stored: two that are cut to the same text share a row. */
    struct row_key key = *wanted;
    key.name = stage_text(journal, &end, header->text_capacity, key.name, ROW_NAME_MAX);
    key.context = stage_text(journal, &end, header->text_capacity, key.context, ROW_NAME_MAX);
    key.device = stage_text(journal, &end, header->text_capacity, key.device, ROW_NAME_MAX);
    if (!key.name || !key.context || !key.device)
        return NULL;
    uint32_t count = header->row_count;
    for (uint32_t i = 0; i < count; i++)
        if (row_matches(journal, &journal->rows[i], &key))
            return &journal->rows[i];
    if (count == header->row_capacity || end > header->text_capacity - TEXT_KEPT_FOR_NOTES)
        return NULL;

    struct journal_row *row = &journal->rows[count];
    row->name = offset_of(journal, key.name);
    row->context = offset_of(journal, key.context);
    row->device = offset_of(journal, key.device);
    row->kind = key.kind;
    row->op_class = key.op_class;
    row->dtype = key.dtype;
    row->to_dtype = key.to_dtype;
    row->phase = key.phase;
    header->text_size = end;
    header->row_count++;
    return row;
}

/* The value only grows, so an unchanged high half means that the low half belongs to it. */
static wide_count wide_load(const wide_count *total) {
    typedef uint64_t __attribute__((may_alias)) half;
    const half *halves = (const half *)total;
    for (;;) {
        uint64_t high = __atomic_load_n(&halves[1], __ATOMIC_ACQUIRE);
        uint64_t low = __atomic_load_n(&halves[0], __ATOMIC_ACQUIRE);
        if (high == __atomic_load_n(&halves[1], __ATOMIC_ACQUIRE))
            return (wide_count)high << 64 | low;
    }
}

/* One instruction changes both halves, so a SIGKILL cannot fall between a sum and its carry. */
static void wide_add(wide_count *total, wide_count amount) {
    wide_count seen = wide_load(total);
    while (!__sync_bool_compare_and_swap(total, seen, seen + amount))
        seen = wide_load(total);
}

PER_OP void journal_row_add(struct journal_row *row, uint64_t calls, const struct work *work) {
    if (work->flops)
        wide_add(&row->flops, work->flops);
    if (work->bytes)
        wide_add(&row->bytes, work->bytes);
    if (work->unknown & ~atomic_load_explicit(&row->unknown, memory_order_relaxed))
        row->unknown |= work->unknown;
    /* Last, because readers take a change in the calls as the sign that the row changed. */
    atomic_fetch_add_explicit(&row->calls, calls, memory_order_release);
}

void journal_read_row(const struct journal *journal, uint32_t index, struct row *row) {
    const struct journal_row *stored = &journal->rows[index];
    row->key = (struct row_key){
        .name = journal->text + stored->name,
        .context = journal->text + stored->context,
        .device = journal->text + stored->device,
        .kind = stored->kind,
        .op_class = stored->op_class,
        .dtype = stored->dtype,
        .to_dtype = stored->to_dtype,
        .phase = stored->phase,
    };
    row->calls = stored->calls;
    row->work.flops = wide_load(&stored->flops);
    row->work.bytes = wide_load(&stored->bytes);
    row->work.unknown = stored->unknown;
}
