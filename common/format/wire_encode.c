#include "common/format/wire.h"

#include <string.h>

#define PUT(out, value) buffer_append(out, &(value), sizeof(value))

static void put_string(struct buffer *out, const char *text) {
    buffer_append(out, text, strlen(text) + 1);
}

static void begin_message(struct buffer *out, uint16_t type) {
    const uint16_t version = WIRE_VERSION;
    buffer_clear(out);
    buffer_append_text(out, WIRE_MAGIC);
    PUT(out, version);
    PUT(out, type);
}

/* Returns where the record's content starts, for end_record. */
static size_t begin_record(struct buffer *out, uint8_t tag) {
    PUT(out, tag);
    buffer_extend(out, sizeof(uint32_t));
    return out->size;
}

static void end_record(struct buffer *out, size_t start) {
    uint32_t size = (uint32_t)(out->size - start);
    if (!out->failed)
        memcpy(out->data + start - sizeof size, &size, sizeof size);
}

static void add_pair(struct buffer *out, uint8_t tag, struct wire_pair pair) {
    size_t start = begin_record(out, tag);
    put_string(out, pair.key);
    put_string(out, pair.value);
    end_record(out, start);
}

void wire_begin_report(struct buffer *out, const struct wire_source *source) {
    begin_message(out, WIRE_REPORT);
    size_t start = begin_record(out, TAG_SOURCE);
    put_string(out, source->run_id);
    put_string(out, source->source_id);
    PUT(out, source->role);
    PUT(out, source->state);
    PUT(out, source->pid);
    PUT(out, source->sequence);
    PUT(out, source->started_ms);
    PUT(out, source->updated_ms);
    PUT(out, source->steps);
    PUT(out, source->dropped_calls);
    PUT(out, source->traced_ms);
    PUT(out, source->gpu_wall_ms);
    PUT(out, source->dropped_kernels);
    PUT(out, source->untimed_kernels);
    PUT(out, source->overhead_ns);
    PUT(out, source->measured_ns);
    PUT(out, source->replayed);
    PUT(out, source->health);
    end_record(out, start);
}

void wire_add_note(struct buffer *out, struct wire_pair note) {
    add_pair(out, TAG_NOTE, note);
}

void wire_add_row(struct buffer *out, const struct row *row) {
    const struct row_key *key = &row->key;
    const uint8_t small[] = {key->kind,     key->op_class, key->dtype,
                             key->to_dtype, key->phase,    row->work.unknown};
    size_t start = begin_record(out, row->key.kind == ROW_GRAPH ? TAG_GRAPH : TAG_ROW);
    put_string(out, key->name);
    put_string(out, key->context);
    put_string(out, key->device);
    PUT(out, small);
    PUT(out, row->calls);
    PUT(out, row->work.flops);
    PUT(out, row->work.bytes);
    PUT(out, row->time_ns);
    end_record(out, start);
}

void wire_add_kernel(struct buffer *out, const struct kernel_row *row) {
    const uint8_t small[] = {row->op_class, row->dtype, row->phase, row->kernel_dtype,
                             row->tensor_core};
    size_t start = begin_record(out, TAG_KERNEL);
    put_string(out, row->op);
    put_string(out, row->device);
    put_string(out, row->kernel);
    put_string(out, row->family);
    PUT(out, small);
    PUT(out, row->kernels);
    PUT(out, row->time_ns);
    put_string(out, row->context);
    end_record(out, start);
}

void wire_add_site(struct buffer *out, const struct site *site) {
    const struct row_key *key = &site->key;
    const struct cause *cause = &site->cause;
    const uint8_t small[] = {key->op_class, key->dtype, key->phase,
                             cause->reason < WIRE_FIRST_REASONS ? cause->reason : REASON_UNKNOWN};
    size_t start = begin_record(out, TAG_SITE);
    put_string(out, key->name);
    put_string(out, key->context);
    put_string(out, key->device);
    PUT(out, small);
    put_string(out, site->module);
    put_string(out, cause->op);
    put_string(out, cause->location.module);
    put_string(out, cause->location.file);
    PUT(out, cause->location.line);
    PUT(out, cause->detail);
    PUT(out, site->samples);
    put_string(out, cause_caller(cause));
    PUT(out, cause->reason);
    PUT(out, site->facts);
    end_record(out, start);
}

void wire_add_mark(struct buffer *out, const struct wire_mark *mark) {
    size_t start = begin_record(out, TAG_MARK);
    PUT(out, mark->slot);
    PUT(out, mark->mark);
    end_record(out, start);
}

void wire_encode_query(struct buffer *out, const struct wire_query *query) {
    begin_message(out, WIRE_QUERY);
    size_t start = begin_record(out, TAG_PATH);
    put_string(out, query->path);
    end_record(out, start);
    for (size_t i = 0; i < query->parameter_count; i++)
        add_pair(out, TAG_PARAMETER, query->parameters[i]);
}

void wire_encode_change(struct buffer *out, struct wire_change change) {
    begin_message(out, WIRE_CHANGE);
    PUT(out, change.kind);
    put_string(out, change.json);
}

void wire_encode_hello(struct buffer *out, const char *token) {
    begin_message(out, WIRE_HELLO);
    put_string(out, token);
}

void wire_encode_ack(struct buffer *out, struct wire_ack ack) {
    begin_message(out, WIRE_ACK);
    PUT(out, ack.verdict);
    PUT(out, ack.interval_ms);
    PUT(out, ack.repeated);
    PUT(out, ack.owner_only);
}

void wire_encode_answer(struct buffer *out, struct wire_answer answer) {
    begin_message(out, WIRE_ANSWER);
    PUT(out, answer.status);
    put_string(out, answer.json);
}
