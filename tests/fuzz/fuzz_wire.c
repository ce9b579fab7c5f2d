/* Any bytes as a message. A request that decodes is also served, from a database with one run. */
#include <errno.h>
#include <string.h>

#include "daemon/change/change.h"
#include "daemon/store.h"
#include "tests/fuzz/require.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct paths paths;
static struct status status = {.paths = &paths};

static void encode(struct buffer *out, const struct wire_report *report) {
    wire_begin_report(out, &report->source);
    for (size_t i = 0; i < report->note_count; i++)
        wire_add_note(out, report->notes[i]);
    for (size_t i = 0; i < report->row_count; i++)
        wire_add_row(out, &report->rows[i]);
    for (size_t i = 0; i < report->kernel_count; i++)
        wire_add_kernel(out, &report->kernels[i]);
    for (size_t i = 0; i < report->site_count; i++)
        wire_add_site(out, &report->sites[i]);
}

static void check_round_trip(const struct wire_report *report) {
    struct buffer first = {0}, second = {0};
    struct wire_report again;
    encode(&first, report);
    require(!wire_decode_report(&first, &again, NULL));
    encode(&second, &again);
    require(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    wire_report_free(&again);
    buffer_free(&first);
    buffer_free(&second);
}

/* A report may be refused, but must not keep the rest of its batch from being committed. */
static void store_one(struct store *store, const struct buffer *message) {
    struct error error;
    store_begin(store);
    int result = store_report(store, message, FROM_SOURCE, &error);
    require(!result || result == -EBADMSG || result == -EALREADY);
    require(!store_commit(store, &error));
}

static void store_first_run(struct store *store) {
    struct buffer message = {0};
    wire_begin_report(&message, &(struct wire_source){"first", "first", .sequence = 1});
    wire_add_note(&message, (struct wire_pair){"job", "0 key"});
    wire_add_row(&message, &(struct row){{"mm", "", "cpu", ROW_OP, CLASS_MATMUL, DTYPE_BF16, 0, 0},
                                         .calls = 2,
                                         .work.flops = 60});
    store_one(store, &message);
    buffer_free(&message);
}

static uint16_t ask(struct db *db, const struct buffer *query) {
    struct buffer reply = {0};
    struct wire_answer answer;
    api_answer(db, &status, query, &reply);
    require(!wire_decode_answer(&reply, &answer, NULL));
    buffer_free(&reply);
    return answer.status;
}

static void serve(const struct buffer *message, uint16_t type) {
    static struct store store;
    struct buffer scratch = {0};
    struct error error;
    store = (struct store){0};
    require(!db_open(&store.db, ":memory:", DB_WRITE, &error));
    store_first_run(&store);
    if (type == WIRE_REPORT)
        store_one(&store, message);
    else if (type == WIRE_CHANGE)
        change_apply(&store.db, message, &scratch);
    else
        ask(&store.db, message);
    wire_encode_query(&scratch, &(struct wire_query){.path = "/api/v1/runs/latest"});
    uint16_t shown = ask(&store.db, &scratch);
    require(shown == HTTP_OK || shown == HTTP_NOT_FOUND);
    buffer_free(&scratch);
    store_close(&store);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const struct buffer message = {.data = size ? (char *)data : NULL, .size = size};
    struct error error;
    struct wire_report report;
    struct wire_query query;
    struct wire_change change;
    const char *token;
    wire_decode_ack(&message, &(struct wire_ack){0}, &error);
    wire_decode_answer(&message, &(struct wire_answer){0}, &error);
    if (!wire_decode_hello(&message, &token, &error))
        require(token_matches(&(struct token){"token"}, token) == (strcmp(token, "token") == 0));
    if (!wire_decode_query(&message, &query, &error))
        serve(&message, WIRE_QUERY);
    if (!wire_decode_change(&message, &change, &error))
        serve(&message, WIRE_CHANGE);
    if (!wire_decode_report(&message, &report, &error)) {
        check_round_trip(&report);
        wire_report_free(&report);
        serve(&message, WIRE_REPORT);
    }
    return 0;
}
