#include "common/report.h"

#include <errno.h>

static bool advance(struct report_cursor *cursor, const struct wire_source *source,
                    uint32_t note_count) {
    bool changed = !cursor->begun || cursor->state != source->state ||
                   cursor->steps != source->steps || cursor->note_count != note_count ||
                   cursor->dropped_calls != source->dropped_calls ||
                   cursor->gpu_wall_ms != source->gpu_wall_ms;
    cursor->begun = true;
    cursor->state = source->state;
    cursor->steps = source->steps;
    cursor->note_count = note_count;
    cursor->dropped_calls = source->dropped_calls;
    cursor->gpu_wall_ms = source->gpu_wall_ms;
    return changed;
}

/* A damaged journal's value must not wrap around to a valid one. */
static uint8_t narrow(uint32_t value) {
    return value > UINT8_MAX ? UINT8_MAX : (uint8_t)value;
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
        struct row op = {.key = {.name = "", .context = "", .device = "cuda"}};
        if (kernel->op_row != JOURNAL_NO_OP)
            journal_read_row(journal, kernel->op_row, &op);
        wire_add_kernel(out, &(struct kernel_row){.op = op.key.name,
                                                  .context = op.key.context,
                                                  .device = op.key.device,
                                                  .kernel = journal->kernel_text + kernel->name,
                                                  .family = journal->kernel_text + kernel->family,
                                                  .op_class = kernel->op_class,
                                                  .dtype = op.key.dtype,
                                                  .phase = op.key.phase,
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
        uint64_t calls = site.samples[SAMPLE_ONE_OFF].calls + site.samples[SAMPLE_TYPICAL].calls;
        if (calls == (cursor ? cursor->site_calls[i] : 0))
            continue;
        if (cursor)
            cursor->site_calls[i] = calls;
        wire_add_site(out, &site);
        out->failed |= out->size > WIRE_REQUEST_MAX;
        changed = true;
    }
    return changed;
}

bool report_encode(struct buffer *out, const struct journal *journal, uint64_t sequence,
                   struct report_cursor *cursor) {
    const struct journal_header *header = journal->header;
    uint64_t traced_ms = header->traced_ms; /* first, so that it is never ahead of the whole */
    const struct wire_source source = {
        .run_id = header->run_id,
        .source_id = header->source_id,
        .role = narrow(header->role),
        .state = narrow(header->state),
        .pid = header->pid,
        .sequence = sequence,
        .started_ms = header->started_ms,
        .updated_ms = header->updated_ms,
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
    wire_begin_report(out, &source);

    uint32_t note_count = header->note_count;
    for (uint32_t i = cursor ? cursor->note_count : 0; i < note_count; i++) {
        const struct journal_note *note = &journal->notes[i];
        wire_add_note(out,
                      (struct wire_pair){journal->text + note->key, journal->text + note->value});
        out->failed |= out->size > WIRE_REQUEST_MAX;
    }
    bool changed = !cursor || advance(cursor, &source, note_count);

    uint32_t row_count = header->row_count;
    for (uint32_t i = 0; i < row_count; i++) {
        struct row row;
        journal_read_row(journal, i, &row);
        if (row.calls == (cursor ? cursor->calls[i] : 0))
            continue;
        if (cursor)
            cursor->calls[i] = row.calls;
        wire_add_row(out, &row);
        out->failed |= out->size > WIRE_REQUEST_MAX;
        changed = true;
    }
    changed |= add_kernels(out, journal, cursor);
    return add_sites(out, journal, cursor) || changed;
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
