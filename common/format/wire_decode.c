#include "common/format/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/id.h"
#include "common/base/text.h"
#include "common/rules/kernel_names.h"

_Static_assert((int)KERNEL_NAME_MAX <= WIRE_KERNEL_NAME_MAX, "every stored name must fit the wire");

/* Reading past the end yields zeros and sets `bad`, so a decoder checks once for each record. */
struct reader {
    const char *at;
    size_t left;
    bool bad;
};

#define TAKE(reader, value) take(reader, &(value), sizeof(value))

static const char *skip(struct reader *reader, size_t size) {
    if (size > reader->left) {
        reader->bad = true;
        reader->left = 0;
        return NULL;
    }
    reader->at += size;
    reader->left -= size;
    return reader->at - size;
}

static void take(struct reader *reader, void *value, size_t size) {
    const char *bytes = skip(reader, size);
    if (bytes)
        memcpy(value, bytes, size);
    else
        memset(value, 0, size);
}

static const char *take_string(struct reader *reader, size_t longest) {
    size_t length = strnlen(reader->at, reader->left);
    const char *text = skip(reader, length + 1);
    if (text && length <= longest && utf8_is_valid(text))
        return text;
    reader->bad = true;
    return "";
}

/* Returns the next record's tag, and points `record` at its content. */
static uint8_t take_record(struct reader *body, struct reader *record) {
    uint8_t tag;
    uint32_t size;
    TAKE(body, tag);
    TAKE(body, size);
    const char *content = skip(body, size);
    *record = body->bad ? (struct reader){"", 0, true} : (struct reader){content, size, false};
    return tag;
}

static int open_message(const struct buffer *message, struct reader *body, uint16_t *type,
                        struct error *error) {
    char magic[4];
    uint16_t version;
    *body = (struct reader){buffer_text(message), message->size, false};
    TAKE(body, magic);
    TAKE(body, version);
    TAKE(body, *type);
    if (body->bad || memcmp(magic, WIRE_MAGIC, sizeof magic) != 0 || version == 0)
        return fail(error, EBADMSG, "it is not an ampprof message");
    if (version > WIRE_VERSION)
        return fail(error, EBADMSG, "its format is %u, from a newer ampprof; this one reads %d",
                    version, WIRE_VERSION);
    return 0;
}

static int open_body(const struct buffer *message, enum wire_type expected, struct reader *body,
                     struct error *error) {
    uint16_t type;
    int result = open_message(message, body, &type, error);
    if (!result && type != expected)
        return fail(error, EBADMSG, "its type is %u, not %u", type, expected);
    return result;
}

int wire_decode_type(const struct buffer *message, uint16_t *type, struct error *error) {
    struct reader body;
    return open_message(message, &body, type, error);
}

static bool is_time(int64_t ms) {
    return ms >= 0 && ms < YEAR_10000_MS;
}

/* Leaves room to add up many sources in SQLite's signed integers. */
static const uint64_t largest_tally = (uint64_t)1 << 48;

static void take_source(struct reader *record, struct wire_source *source) {
    source->run_id = take_string(record, ID_MAX);
    source->source_id = take_string(record, ID_MAX);
    TAKE(record, source->role);
    TAKE(record, source->state);
    TAKE(record, source->pid);
    TAKE(record, source->sequence);
    TAKE(record, source->started_ms);
    TAKE(record, source->updated_ms);
    TAKE(record, source->steps);
    TAKE(record, source->dropped_calls);
    if (record->left >= 4 * sizeof(uint64_t)) {
        TAKE(record, source->traced_ms);
        TAKE(record, source->gpu_wall_ms);
        TAKE(record, source->dropped_kernels);
        TAKE(record, source->untimed_kernels);
    }
    if (record->left >= 2 * sizeof(uint64_t)) {
        TAKE(record, source->overhead_ns);
        TAKE(record, source->measured_ns);
        source->replayed = record->left && *skip(record, 1);
        for (size_t i = 0; i < HEALTH_NUMBER_COUNT && record->left >= sizeof(uint64_t); i++) {
            TAKE(record, source->health[i]);
            record->bad |= source->health[i] > largest_tally;
        }
    }
    record->bad |= source->overhead_ns > INT64_MAX || source->measured_ns > INT64_MAX;
    const uint64_t tallies[] = {
        source->sequence,    source->steps,           source->dropped_calls,  source->traced_ms,
        source->gpu_wall_ms, source->dropped_kernels, source->untimed_kernels};
    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        record->bad |= tallies[i] > largest_tally;
    record->bad |= !id_is_valid(source->run_id) || !id_is_valid(source->source_id) ||
                   source->role >= ROLE_COUNT || source->state >= STATE_COUNT ||
                   !is_time(source->started_ms) || !is_time(source->updated_ms);
}

static void take_pair(struct reader *record, struct wire_pair *pair) {
    pair->key = take_string(record, NOTE_KEY_MAX);
    pair->value = take_string(record, NOTE_VALUE_MAX);
}

static void take_names(struct reader *record, struct row_key *key) {
    key->name = take_string(record, ROW_NAME_MAX);
    key->context = take_string(record, ROW_NAME_MAX);
    key->device = take_string(record, ROW_NAME_MAX);
}

static bool is_valid_key(const struct row_key *key) {
    return key->kind < ROW_KIND_COUNT && key->op_class < CLASS_COUNT && key->dtype < DTYPE_COUNT &&
           key->to_dtype < DTYPE_COUNT && key->phase < PHASE_COUNT &&
           (key->kind == ROW_CAST || key->name[0]);
}

static void take_row(struct reader *record, struct row *row) {
    struct row_key *key = &row->key;
    take_names(record, key);
    TAKE(record, key->kind);
    TAKE(record, key->op_class);
    TAKE(record, key->dtype);
    TAKE(record, key->to_dtype);
    TAKE(record, key->phase);
    TAKE(record, row->work.unknown);
    TAKE(record, row->calls);
    TAKE(record, row->work.flops);
    TAKE(record, row->work.bytes);
    row->time_ns = 0;
    if (record->left >= sizeof row->time_ns)
        TAKE(record, row->time_ns);
    record->bad |= !is_valid_key(key) || row->calls > INT64_MAX || row->time_ns > WIRE_TIME_MAX;
}

static void take_kernel(struct reader *record, struct kernel_row *row) {
    row->op = take_string(record, ROW_NAME_MAX);
    row->device = take_string(record, ROW_NAME_MAX);
    row->kernel = take_string(record, WIRE_KERNEL_NAME_MAX);
    row->family = take_string(record, ROW_NAME_MAX);
    TAKE(record, row->op_class);
    TAKE(record, row->dtype);
    TAKE(record, row->phase);
    TAKE(record, row->kernel_dtype);
    TAKE(record, row->tensor_core);
    TAKE(record, row->kernels);
    TAKE(record, row->time_ns);
    row->context = record->left ? take_string(record, ROW_NAME_MAX) : "";
    record->bad |= row->op_class >= CLASS_COUNT || row->dtype >= DTYPE_COUNT ||
                   row->phase >= PHASE_COUNT || row->kernel_dtype >= DTYPE_COUNT ||
                   row->tensor_core >= TENSOR_CORE_COUNT || row->kernels > INT64_MAX ||
                   row->time_ns > INT64_MAX;
}

/* No more than a row's total can be, and so not NaN. */
static bool is_amount(double amount) {
    return amount >= 0 && amount <= 0x1p128;
}

static void take_site(struct reader *record, struct site *site) {
    struct row_key *key = &site->key;
    struct cause *cause = &site->cause;
    *key = (struct row_key){.kind = ROW_OP};
    take_names(record, key);
    TAKE(record, key->op_class);
    TAKE(record, key->dtype);
    TAKE(record, key->phase);
    TAKE(record, cause->reason);
    site->module = take_string(record, SITE_MODULE_MAX);
    cause->op = take_string(record, ROW_NAME_MAX);
    cause->location.module = take_string(record, SITE_MODULE_MAX);
    cause->location.file = take_string(record, SITE_FILE_MAX);
    TAKE(record, cause->location.line);
    TAKE(record, cause->detail);
    TAKE(record, site->samples[SAMPLE_ONE_OFF]);
    TAKE(record, site->samples[SAMPLE_TYPICAL]);
    site->samples[SAMPLE_FOLLOWED] = (struct sampled){0};
    if (record->left >= sizeof(struct sampled))
        TAKE(record, site->samples[SAMPLE_FOLLOWED]);
    record->bad |= !is_valid_key(key) || cause->reason >= WIRE_FIRST_REASONS;
    cause->caller = "";
    if (record->left) {
        uint8_t reason = REASON_COUNT;
        cause->caller = take_string(record, SITE_CALLER_MAX);
        TAKE(record, reason);
        cause->reason = reason < REASON_COUNT ? reason : cause->reason;
    }
    for (size_t i = 0; i < SITE_FACT_COUNT; i++) {
        site->facts[i] = 0;
        if (record->left >= sizeof(uint64_t))
            TAKE(record, site->facts[i]);
        record->bad |= site->facts[i] > largest_tally;
    }
    for (int kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
        const struct sampled *sampled = &site->samples[kind];
        record->bad |=
            sampled->calls > INT64_MAX || !is_amount(sampled->flops) || !is_amount(sampled->bytes);
    }
}

static void take_mark(struct reader *record, struct wire_mark *mark) {
    TAKE(record, mark->slot);
    TAKE(record, mark->mark);
    const uint64_t *numbers = mark->mark.numbers;
    const union mark_dtypes dtypes = {numbers[MARK_DTYPES]};
    record->bad |=
        mark->slot >= MARK_SLOTS || numbers[MARK_STEP] > largest_tally ||
        numbers[MARK_SKIPPED_STEPS] > largest_tally || !is_time((int64_t)numbers[MARK_TIME_MS]) ||
        !is_amount(mark_flops_in(numbers[MARK_LOW_FLOPS])) ||
        !is_amount(mark_flops_in(numbers[MARK_OTHER_FLOPS])) || dtypes.main >= DTYPE_COUNT ||
        dtypes.from >= DTYPE_COUNT || dtypes.to >= DTYPE_COUNT;
}

int wire_decode_report(const struct buffer *message, struct wire_report *report,
                       struct error *error) {
    struct reader body, record;
    *report = (struct wire_report){0};
    int result = open_body(message, WIRE_REPORT, &body, error);
    if (result)
        return result;
    uint8_t tag = take_record(&body, &record);
    take_source(&record, &report->source);
    if (tag != TAG_SOURCE || record.bad)
        return fail(error, EBADMSG, "it does not start with a valid source");

    struct buffer notes = {0}, rows = {0}, kernels = {0}, sites = {0}, marks = {0};
    for (size_t number = 2; body.left && !result; number++) {
        tag = take_record(&body, &record);
        void *item;
        if (tag == TAG_NOTE && (item = buffer_extend(&notes, sizeof *report->notes)))
            take_pair(&record, item);
        else if ((tag == TAG_ROW || tag == TAG_GRAPH) &&
                 (item = buffer_extend(&rows, sizeof *report->rows)))
            take_row(&record, item);
        else if (tag == TAG_KERNEL && (item = buffer_extend(&kernels, sizeof *report->kernels)))
            take_kernel(&record, item);
        else if (tag == TAG_SITE && (item = buffer_extend(&sites, sizeof *report->sites)))
            take_site(&record, item);
        else if (tag == TAG_MARK && (item = buffer_extend(&marks, sizeof *report->marks)))
            take_mark(&record, item);
        if (record.bad || tag == TAG_SOURCE)
            result = fail(error, EBADMSG, "its record %zu is malformed", number);
        else if (notes.failed || rows.failed || kernels.failed || sites.failed || marks.failed)
            result = fail(error, ENOMEM, "out of memory");
    }
    report->notes = (struct wire_pair *)notes.data;
    report->note_count = notes.size / sizeof(struct wire_pair);
    report->rows = (struct row *)rows.data;
    report->row_count = rows.size / sizeof(struct row);
    report->kernels = (struct kernel_row *)kernels.data;
    report->kernel_count = kernels.size / sizeof(struct kernel_row);
    report->sites = (struct site *)sites.data;
    report->site_count = sites.size / sizeof(struct site);
    report->marks = (struct wire_mark *)marks.data;
    report->mark_count = marks.size / sizeof(struct wire_mark);
    if (result)
        wire_report_free(report);
    return result;
}

const char *wire_peek_run_id(const struct buffer *message) {
    struct reader body, record;
    if (open_body(message, WIRE_REPORT, &body, NULL) || take_record(&body, &record) != TAG_SOURCE)
        return "";
    return take_string(&record, ID_MAX);
}

void wire_report_free(struct wire_report *report) {
    free(report->notes);
    free(report->rows);
    free(report->kernels);
    free(report->sites);
    free(report->marks);
    *report = (struct wire_report){0};
}

int wire_decode_query(const struct buffer *message, struct wire_query *query, struct error *error) {
    struct reader body, record;
    if (open_body(message, WIRE_QUERY, &body, error))
        return -EBADMSG;
    uint8_t tag = take_record(&body, &record);
    query->path = take_string(&record, NOTE_VALUE_MAX);
    query->parameter_count = 0;
    if (tag != TAG_PATH || record.bad)
        return fail(error, EBADMSG, "its path is missing, too long or not UTF-8");
    while (body.left) {
        if (take_record(&body, &record) == TAG_PARAMETER) {
            if (query->parameter_count == WIRE_PARAMETERS_MAX)
                return fail(error, EBADMSG, "it has more than %d parameters", WIRE_PARAMETERS_MAX);
            take_pair(&record, &query->parameters[query->parameter_count++]);
        }
        if (record.bad)
            return fail(error, EBADMSG, "a parameter is cut short, too long or not UTF-8");
    }
    return 0;
}

int wire_decode_change(const struct buffer *message, struct wire_change *change,
                       struct error *error) {
    struct reader body;
    if (open_body(message, WIRE_CHANGE, &body, error))
        return -EBADMSG;
    TAKE(&body, change->kind);
    change->json = take_string(&body, SIZE_MAX);
    if (change->kind >= CHANGE_COUNT)
        return fail(error, EBADMSG, "it asks for change %u, from a newer ampprof", change->kind);
    return body.bad ? fail(error, EBADMSG, "it is cut short or not UTF-8") : 0;
}

int wire_decode_hello(const struct buffer *message, const char **token, struct error *error) {
    struct reader body;
    if (open_body(message, WIRE_HELLO, &body, error))
        return -EBADMSG;
    *token = take_string(&body, SIZE_MAX);
    return body.bad ? fail(error, EBADMSG, "it is cut short or not UTF-8") : 0;
}

int wire_decode_ack(const struct buffer *message, struct wire_ack *ack, struct error *error) {
    struct reader body;
    if (open_body(message, WIRE_ACK, &body, error))
        return -EBADMSG;
    TAKE(&body, ack->verdict);
    TAKE(&body, ack->interval_ms);
    ack->repeated = body.left && *body.at;
    ack->owner_only = body.left > 1 && body.at[1];
    return body.bad ? fail(error, EBADMSG, "it is cut short") : 0;
}

int wire_decode_answer(const struct buffer *message, struct wire_answer *answer,
                       struct error *error) {
    struct reader body;
    if (open_body(message, WIRE_ANSWER, &body, error))
        return -EBADMSG;
    TAKE(&body, answer->status);
    answer->json = take_string(&body, SIZE_MAX);
    return body.bad ? fail(error, EBADMSG, "it is cut short or not UTF-8") : 0;
}
