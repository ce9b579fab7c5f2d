#include "common/format/journal_report.h"

#include <errno.h>
#include <string.h>

#include "common/model/notes.h"
#include "common/rules/kernel_names.h"

/* A damaged journal's value must not wrap around to a valid one. */
static uint8_t narrow(uint32_t value) {
    return value > UINT8_MAX ? UINT8_MAX : (uint8_t)value;
}

static uint64_t sum_of(const uint64_t *numbers, size_t count) {
    uint64_t sum = 0;
    while (count--)
        sum += numbers[count];
    return sum;
}

/* Each row's kernels, as an array of uint64_t. A graph's kernels belong to no row, although its ops
 * are counted. Where they are more than a trifle, no row's time is whole, and the array is empty.
 */
static void sum_kernel_times(const struct journal *journal, uint32_t row_count,
                             struct buffer *out) {
    enum { TRIFLE_ONE_IN = 20 };
    const uint32_t count = journal->header->kernel_count;
    uint64_t *times = count ? buffer_extend(out, row_count * sizeof *times) : NULL;
    if (!times)
        return;
    memset(times, 0, out->size);
    uint64_t total = 0, in_graphs = 0;
    for (const struct journal_kernel *each = journal->kernels; each < journal->kernels + count;
         each++) {
        const uint64_t time_ns = each->time_ns;
        total += time_ns;
        if (each->op_row >= row_count)
            continue;
        times[each->op_row] += time_ns;
        in_graphs += kernel_op_is_graph(journal_row_key(journal, each->op_row).name) ? time_ns : 0;
    }
    if (in_graphs > total / TRIFLE_ONE_IN)
        buffer_clear(out);
}

static uint64_t time_of(const struct journal *journal, uint32_t index, uint64_t calls,
                        const struct buffer *kernel_times) {
    const struct journal_row_time *timed =
        index < journal->header->row_time_count ? &journal->row_times[index] : NULL;
    const uint64_t timed_calls = timed ? timed->calls : 0;
    wide_count time_ns =
        kernel_times->size ? ((const uint64_t *)(void *)kernel_times->data)[index] : 0;
    if (timed_calls)
        time_ns = (wide_count)timed->time_ns * calls / timed_calls;
    return time_ns <= WIRE_TIME_MAX ? (uint64_t)time_ns : 0;
}

static bool add_rows(struct buffer *out, struct journal *journal, struct report_cursor *cursor) {
    bool changed = false;
    const uint32_t count = journal->header->row_count;
    SCOPED(buffer) kernel_times = {0};
    sum_kernel_times(journal, count, &kernel_times);
    for (uint32_t i = 0; i < count; i++) {
        struct row row;
        journal_read_row(journal, i, &row);
        row.time_ns = time_of(journal, i, row.calls, &kernel_times);
        if (!row.calls ||
            (cursor && row.calls == cursor->calls[i] && row.time_ns == cursor->row_times[i]))
            continue;
        if (cursor) {
            cursor->calls[i] = row.calls;
            cursor->row_times[i] = row.time_ns;
        }
        wire_add_row(out, &row);
        out->failed |= out->size > WIRE_REQUEST_MAX;
        changed = true;
    }
    out->failed |= kernel_times.failed;
    return changed;
}

static bool add_marks(struct buffer *out, const struct journal *journal,
                      struct report_cursor *cursor) {
    bool changed = false;
    for (uint32_t slot = 0, count = journal->header->mark_count; slot < count; slot++) {
        struct wire_mark read = {slot, {{0}}};
        if (!journal_read_mark(journal, slot, &read.mark))
            continue;
        const uint64_t sum = sum_of(read.mark.numbers, MARK_NUMBER_COUNT);
        if (cursor && cursor->mark_sums[slot] == sum)
            continue;
        if (cursor)
            cursor->mark_sums[slot] = sum;
        wire_add_mark(out, &read);
        changed = true;
    }
    return changed;
}

static bool add_kernels(struct buffer *out, const struct journal *journal,
                        struct report_cursor *cursor) {
    bool changed = false;
    uint32_t count = journal->header->kernel_count;
    for (uint32_t i = 0; i < count; i++) {
        const struct journal_kernel *kernel = &journal->kernels[i];
        uint64_t kernels = kernel->kernels, time_ns = kernel->time_ns;
        if (!kernels || (cursor && cursor->kernel_sums[i] == kernels + time_ns))
            continue;
        if (cursor)
            cursor->kernel_sums[i] = kernels + time_ns;
        struct row_key op = {.name = "", .context = "", .device = "cuda"};
        if (kernel->op_row != JOURNAL_NO_OP)
            op = journal_row_key(journal, kernel->op_row);
        wire_add_kernel(out, &(struct kernel_row){.op = op.name,
                                                  .context = op.context,
                                                  .device = op.device,
                                                  .kernel = journal->kernel_text + kernel->name,
                                                  .family = journal->kernel_text + kernel->family,
                                                  .op_class = kernel->op_class,
                                                  .dtype = op.dtype,
                                                  .phase = op.phase,
                                                  .kernel_dtype = kernel->kernel_dtype,
                                                  .tensor_core = kernel->tensor_core,
                                                  .kernels = kernels,
                                                  .time_ns = time_ns});
        out->failed |= out->size > WIRE_REQUEST_MAX;
        changed = true;
    }
    return changed;
}

static bool add_sites(struct buffer *out, const struct journal *journal,
                      struct report_cursor *cursor) {
    bool changed = false;
    uint32_t count = journal->header->site_count;
    for (uint32_t i = 0; i < count; i++) {
        struct site site;
        journal_read_site(journal, i, &site);
        uint64_t calls = 0, sent = cursor ? cursor->site_calls[i] : 0;
        for (size_t kind = 0; kind < SAMPLE_KIND_COUNT; kind++)
            calls += site.samples[kind].calls;
        /* What is followed changes all the time, and only its proportions matter until the end. */
        bool can_wait = site.samples[SAMPLE_FOLLOWED].calls && calls < sent + sent / 2 &&
                        journal->header->state == STATE_RUNNING;
        uint64_t facts = sum_of(site.facts, SITE_FACT_COUNT);
        if (!calls || can_wait || (cursor && calls == sent && facts == cursor->site_facts[i]))
            continue;
        if (cursor) {
            cursor->site_calls[i] = calls;
            cursor->site_facts[i] = facts;
        }
        wire_add_site(out, &site);
        out->failed |= out->size > WIRE_REQUEST_MAX;
        changed = true;
    }
    return changed;
}

/* These are not among the journal's notes, because any thread may be the one that finds out. */
static bool add_file_troubles(struct buffer *out, const struct journal *journal,
                              struct report_cursor *cursor) {
    const char *why = journal_why_unkept(journal);
    bool has_lost = journal->mirror_state == MIRROR_REPLACED && journal->header->row_count;
    if (!why || (cursor->told_unkept && cursor->told_lost == has_lost))
        return false;
    wire_add_note(out, (struct wire_pair){NOTE_UNJOURNALED, why});
    if (has_lost)
        wire_add_note(out, (struct wire_pair){NOTE_BLIND_PREFIX BLIND_LOST_COUNTS,
                                              "a process lost its latest counts when its journal "
                                              "was cut short or overwritten, or the disk failed"});
    cursor->told_unkept = true;
    cursor->told_lost = has_lost;
    return true;
}

bool report_encode(struct buffer *out, struct journal *journal, uint64_t sequence,
                   struct report_cursor *cursor) {
    const struct journal_header *header = journal->header;
    uint64_t traced_ms = header->traced_ms; /* first, so that it is never ahead of the whole */
    struct wire_source source = {
        .run_id = header->run_id,
        .source_id = header->source_id,
        .role = narrow(header->role),
        .state = narrow(header->state),
        .pid = header->pid,
        .sequence = sequence,
        .started_ms = header->started_ms,
        .updated_ms = (int64_t)header->updated_ms,
        .steps = header->steps,
        .dropped_calls = header->dropped_calls,
        .traced_ms = traced_ms,
        .gpu_wall_ms = header->gpu_wall_ms,
        .dropped_kernels = header->dropped_kernels,
        .untimed_kernels = header->untimed_kernels,
        .overhead_ns = header->overhead_ns,
        .measured_ns = header->measured_ns,
        .replayed = !cursor,
    };
    /* From the last, so that no part is ahead of its whole. */
    for (size_t i = HEALTH_NUMBER_COUNT; i--;)
        source.health[i] = header->health[i];
    wire_begin_report(out, &source);

    uint32_t note_count = header->note_count;
    for (uint32_t i = cursor ? (uint32_t)cursor->progress.note_count : 0; i < note_count; i++) {
        const struct journal_note *note = &journal->notes[i];
        wire_add_note(out,
                      (struct wire_pair){journal->text + note->key, journal->text + note->value});
        out->failed |= out->size > WIRE_REQUEST_MAX;
    }
    struct progress now = {true,         source.state,         note_count,
                           source.steps, source.dropped_calls, source.gpu_wall_ms,
                           {0}};
    memcpy(now.health, source.health, sizeof now.health);
    bool changed = !cursor || memcmp(&cursor->progress, &now, sizeof now) != 0;
    if (cursor)
        cursor->progress = now;

    changed |= add_rows(out, journal, cursor);
    changed |= add_marks(out, journal, cursor);
    changed |= add_kernels(out, journal, cursor);
    changed |= add_sites(out, journal, cursor);
    return (cursor && add_file_troubles(out, journal, cursor)) || changed;
}

int report_from_file(struct buffer *out, int fd, enum journal_writer writer, struct error *error) {
    struct journal journal;
    int result = journal_load(&journal, fd, error);
    if (result)
        return result;
    if (writer == WRITER_IS_DEAD && journal.header->state == STATE_RUNNING)
        journal.header->state = STATE_VANISHED; /* in this process's copy */
    report_encode(out, &journal, journal.header->sequence, NULL);
    journal_close(&journal);
    if (out->failed)
        return out->size > WIRE_REQUEST_MAX ? fail(error, EBADMSG, "it is too large")
                                            : fail(error, ENOMEM, "out of memory");
    return 0;
}

bool report_loss(struct buffer *out, const char *path, const struct stat *file) {
    struct journal_name name;
    if (!journal_parse_name(path, &name))
        return false;
    /* With no time of its last update, it gives way to a whole copy that is imported later. */
    wire_begin_report(out, &(struct wire_source){.run_id = name.run_id,
                                                 .source_id = name.source_id,
                                                 .role = ROLE_PROCESS,
                                                 .state = STATE_VANISHED,
                                                 .started_ms = file->st_mtime * 1000,
                                                 .replayed = true});
    wire_add_note(out,
                  (struct wire_pair){NOTE_UNJOURNALED,
                                     file->st_size ? "its journal cannot be read"
                                                   : "its journal had no room, or was emptied"});
    return !out->failed;
}
