/* The journal's start, its notes and its rows. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/format/journal_file.h"
#include "common/model/notes.h"
#include "common/secrets/secrets.h"

enum {
    TEXT_SIZE = 256 << 10,
    KERNEL_TEXT_SIZE = 384 << 10,
    SITE_TEXT_SIZE = 512 << 10,
    TEXT_PER_NOTE_TEXT = 8, /* a flood of op names must not crowd out the rank */
};

static int create(struct journal *journal, const char *folder, enum source_role role,
                  const char *run_id, bool may_shrink) {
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
        .updated_ms = (uint64_t)now,
    };
    memcpy(header.magic, JOURNAL_MAGIC, sizeof header.magic);
    snprintf(header.run_id, sizeof header.run_id, "%s", run_id);
    id_generate(header.source_id, SOURCE_ID_DIGITS);

    *journal = (struct journal){0};
    struct error why = {""};
    if (journal_file_create(journal, folder, &header, may_shrink, &why))
        return -ENOMEM;
    if (why.text[0])
        journal_note(journal, NOTE_UNJOURNALED, why.text);
    char host[HOST_NAME_MAX + 1] = "";
    if (gethostname(host, sizeof host - 1) == 0)
        journal_note(journal, NOTE_HOST, host);
    return 0;
}

int journal_create(struct journal *journal, const char *folder, enum source_role role,
                   const char *run_id) {
    return create(journal, folder, role, run_id, false);
}

int journal_create_after_fork(struct journal *journal, const char *folder, const char *run_id) {
    return create(journal, folder, ROLE_PROCESS, run_id, true);
}

int journal_renew(struct journal *journal, const char *folder, const char *run_id) {
    struct journal next;
    int result = journal_create(&next, folder, ROLE_PROCESS, run_id);
    for (uint32_t i = 0; !result && i < journal->header->row_count; i++) {
        const struct row_key key = journal_row_key(journal, i);
        result = journal_row(&next, &key) ? 0 : -ENOSPC;
    }
    if (!result)
        result = journal_take_place(journal, &next);
    if (result)
        journal_delete_file(&next);
    journal_close(&next);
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

static int add_note(struct journal *journal, const char *key, const char *value) {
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
    journal_publish(journal, PART_TEXT, end);
    journal_publish(journal, PART_NOTES, header->note_count + 1);
    return 0;
}

int journal_note(struct journal *journal, const char *key, const char *value) {
    /* A number is no secret, and so needs no memory. */
    if (!value[strspn(value, "0123456789")] && !text_starts_with(key, NOTE_TAG_PREFIX))
        return add_note(journal, key, value);
    const int saved_errno = errno;
    struct buffer masked = {0};
    secrets_mask_note(&masked, key, value);
    int result = add_note(journal, key, masked.failed ? "?" : buffer_text(&masked));
    buffer_free(&masked);
    errno = saved_errno;
    return result;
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
        if (row_matches(journal, &journal->own_rows[i], &key))
            return &journal->rows[i];
    if (count == header->row_capacity ||
        end > header->text_capacity - header->text_capacity / TEXT_PER_NOTE_TEXT)
        return NULL;

    struct journal_row *row = &journal->own_rows[count];
    row->name = offset_of(journal, key.name);
    row->context = offset_of(journal, key.context);
    row->device = offset_of(journal, key.device);
    row->kind = key.kind;
    row->op_class = key.op_class;
    row->dtype = key.dtype;
    row->to_dtype = key.to_dtype;
    row->phase = key.phase;
    row->unknown = UNKNOWN_MARK;
    journal_publish(journal, PART_TEXT, end);
    journal_publish(journal, PART_ROW_TIMES, count + 1);
    journal_publish(journal, PART_ROWS, count + 1);
    return &journal->rows[count];
}

/* The value only grows, so an unchanged high half means that the low half belongs to it. */
static wide_count wide_load(const wide_count *total) {
    typedef uint64_t __attribute__((may_alias)) half;
    const half *halves = (const half *)total;
    for (;;) {
        uint64_t high = __atomic_load_n(&halves[1], __ATOMIC_ACQUIRE);
        uint64_t low = __atomic_load_n(&halves[0], __ATOMIC_ACQUIRE);
        if (USUALLY(high == __atomic_load_n(&halves[1], __ATOMIC_ACQUIRE)))
            return (wide_count)high << 64 | low;
    }
}

/* One instruction changes both halves, so a SIGKILL cannot fall between a sum and its carry. */
static void wide_add(wide_count *total, wide_count amount) {
    wide_count seen = wide_load(total);
    while (RARELY(!__sync_bool_compare_and_swap(total, seen, seen + amount)))
        seen = wide_load(total);
}

void journal_row_add(struct journal_row *row, uint64_t calls, const struct work *work) {
    if (RARELY(work->flops))
        wide_add(&row->flops, work->flops * JOURNAL_UNIT);
    if (USUALLY(work->bytes))
        wide_add(&row->bytes, work->bytes * JOURNAL_UNIT);
    if (RARELY(work->unknown & ~atomic_load_explicit(&row->unknown, memory_order_relaxed)))
        row->unknown |= work->unknown * UNKNOWN_COPIES;
    /* Last, because readers take a change in the calls as the sign that the row changed. */
    atomic_fetch_add_explicit(&row->calls, calls * JOURNAL_UNIT, memory_order_release);
}

static const wide_count wide_zero = (wide_count)JOURNAL_ZERO << 64 | JOURNAL_ZERO;

/* The counts fall only as memory replaces the file. */
struct sampled journal_row_gain(const struct journal_row *row, struct row_glance *last) {
    const struct row_glance was =
        last->calls ? *last : (struct row_glance){JOURNAL_ZERO, wide_zero};
    last->calls = atomic_load_explicit(&row->calls, memory_order_acquire);
    last->flops = wide_load(&row->flops);
    if (last->calls <= was.calls || last->flops < was.flops)
        return (struct sampled){0};
    return (struct sampled){(last->calls - was.calls) / JOURNAL_UNIT,
                            (double)(last->flops - was.flops) / JOURNAL_UNIT, 0};
}

struct row_key journal_row_key(const struct journal *journal, uint32_t index) {
    const struct journal_row *stored = &journal->own_rows[index];
    return (struct row_key){
        .name = journal->text + stored->name,
        .context = journal->text + stored->context,
        .device = journal->text + stored->device,
        .kind = stored->kind,
        .op_class = stored->op_class,
        .dtype = stored->dtype,
        .to_dtype = stored->to_dtype,
        .phase = stored->phase,
    };
}

static struct row load_counts(const struct journal_row *stored) {
    struct row row = {.calls = stored->calls}; /* first, so that it is never ahead of the work */
    row.work = (struct work){wide_load(&stored->flops), wide_load(&stored->bytes),
                             stored->unknown & (UNKNOWN_FLOPS | UNKNOWN_BYTES)};
    return row;
}

/* Memory that has replaced the file starts from plain zeros, which are read as such. */
static bool decode(wide_count *number, wide_count zero) {
    bool has_zero = *number >= zero;
    wide_count units = *number - (has_zero ? zero : 0);
    *number = units / JOURNAL_UNIT;
    return has_zero && *number * JOURNAL_UNIT == units;
}

bool journal_decode_row(const struct journal_row *stored, struct row *row) {
    *row = load_counts(stored);
    wide_count calls = row->calls;
    unsigned copies = stored->unknown;
    row->work.unknown = copies & (UNKNOWN_FLOPS | UNKNOWN_BYTES);
    bool is_whole = copies == (unsigned)(row->work.unknown * UNKNOWN_COPIES | UNKNOWN_MARK);
    is_whole &= decode(&calls, JOURNAL_ZERO);
    is_whole &= decode(&row->work.flops, wide_zero);
    is_whole &= decode(&row->work.bytes, wide_zero);
    row->calls = (uint64_t)calls;
    return is_whole;
}

static void wide_raise(wide_count *total, wide_count value) {
    for (wide_count seen; (seen = wide_load(total)) < value;)
        __sync_bool_compare_and_swap(total, seen, value);
}

/* Several threads may read a row at once, and the highest counts must stay. */
static void keep_counts(struct journal_row *kept, const struct row *row) {
    wide_raise(&kept->flops, row->work.flops);
    wide_raise(&kept->bytes, row->work.bytes);
    if (row->work.unknown & ~kept->unknown)
        kept->unknown |= row->work.unknown;
    for (uint64_t seen = kept->calls; seen < row->calls;)
        atomic_compare_exchange_weak(&kept->calls, &seen, row->calls);
}

static void read_counts(struct journal *journal, uint32_t index, struct row *row) {
    enum mirror_state state = journal->mirror_state;
    *row = load_counts(&journal->own_rows[index]);
    if (state != MIRROR_WHOLE && state != MIRROR_REPLACED)
        return;
    struct row mirrored;
    bool is_whole =
        journal_decode_row(&journal->rows[index], &mirrored) && mirrored.calls >= row->calls;
    if (state == MIRROR_REPLACED) {
        row->calls += mirrored.calls;
        row->work.flops += mirrored.work.flops;
        row->work.bytes += mirrored.work.bytes;
        row->work.unknown |= mirrored.work.unknown;
    } else if (is_whole && journal->mirror_state == MIRROR_WHOLE) {
        keep_counts(&journal->own_rows[index], &mirrored);
        *row = mirrored;
    } else {
        journal_leave_file(journal);
    }
}

void journal_read_row(struct journal *journal, uint32_t index, struct row *row) {
    read_counts(journal, index, row);
    row->key = journal_row_key(journal, index);
}
