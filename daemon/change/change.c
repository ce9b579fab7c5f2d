#include "daemon/change/change.h"

#include <errno.h>

#include "common/document/run_document.h"

static change_handler *const handlers[CHANGE_COUNT] = {
    [CHANGE_IMPORT] = change_import,
    [CHANGE_EDIT] = change_edit,
    [CHANGE_REMOVE] = change_remove,
    [CHANGE_PRUNE] = change_prune,
};

/* A parsed value takes about 100 bytes, however short its text. A run's document has one for each
 * 12 bytes or more. */
static bool is_within_bounds(struct wire_change change) {
    enum { SMALL_CHANGE = 1 << 20, BYTES_PER_VALUE = 8 };
    size_t size = 0, values = 0;
    for (const char *at = change.json; *at; at++, size++)
        values += *at == ',' || *at == '[' || *at == '{';
    return size <= SMALL_CHANGE ||
           (change.kind == CHANGE_IMPORT && values <= SMALL_CHANGE + size / BYTES_PER_VALUE);
}

static int parse_request(struct wire_change change, cJSON **request, struct error *error) {
    *request = NULL;
    if (!is_within_bounds(change))
        return fail(error, EINVAL, "it holds more values than the daemon takes in one change");
    if (change.kind == CHANGE_IMPORT)
        return run_document_parse(change.json, request, error);
    *request = json_parse_exact(change.json);
    return cJSON_IsObject(*request) ? 0 : fail(error, EINVAL, "it is not a JSON object");
}

static int transact(struct db *db, change_handler *handler, const cJSON *request, cJSON *answer,
                    struct error *error) {
    const struct api_call call = {.db = db, .by = {.basis = -1, .dtype = -1}};
    db_begin(db);
    int result = handler(&call, request, answer, error);
    if (json_failed())
        result = fail(error, ENOMEM, "out of memory");
    /* A failed database is the cause of whatever else went wrong. */
    if (result && !db->result) {
        db_cancel(db);
        return result;
    }
    struct error why;
    result = db_end(db, &why);
    if (result == -EBADMSG)
        return fail(error, EINVAL, "a sum is beyond 64 bits: %s", why.text);
    return result ? fail(error, EIO, "cannot write to the database: %s", why.text) : 0;
}

void change_apply(struct db *db, const struct buffer *message, struct buffer *reply) {
    struct error error;
    struct wire_change change;
    if (wire_decode_change(message, &change, &error)) {
        api_answer_error(reply, HTTP_BAD_REQUEST, error.text);
        return;
    }
    cJSON *request, *answer = cJSON_CreateObject();
    int result = parse_request(change, &request, &error);
    if (!result)
        result = transact(db, handlers[change.kind], request, answer, &error);
    api_answer_result(reply, result, answer, &error);
    cJSON_Delete(answer);
    cJSON_Delete(request);
}
