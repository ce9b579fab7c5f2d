#include "daemon/change/change.h"

#include <errno.h>
#include <string.h>

#include "common/json/json_tree.h"
#include "common/json/read.h"
#include "common/json/run_json.h"
#include "common/send/endpoint.h"
#include "daemon/query/request.h"
#include "daemon/store/merge_database.h"

static change_handler *const handlers[CHANGE_COUNT] = {
    [CHANGE_IMPORT] = change_import,
    [CHANGE_EDIT] = change_edit,
    [CHANGE_REMOVE] = change_remove,
    [CHANGE_PRUNE] = change_prune,
};

static int parse_request(struct wire_change change, cJSON **request, struct error *error) {
    enum { SMALL_CHANGE = 1 << 20 };
    if (change.kind == CHANGE_IMPORT) {
        int result = run_json_parse(change.json, request, error);
        if (!result)
            run_json_mask(*request);
        return result == -E2BIG ? -EINVAL : result;
    }
    if (strlen(change.json) > SMALL_CHANGE)
        return fail(error, EINVAL, "it holds more values than the daemon takes in one change");
    *request = json_parse_exact(change.json);
    if (*request && change.kind == CHANGE_EDIT)
        run_json_mask_labels(*request);
    return cJSON_IsObject(*request) ? 0 : fail(error, EINVAL, "it is not a JSON object");
}

static int transact(struct db *db, change_handler *handler, const cJSON *request, cJSON *answer,
                    struct error *error) {
    db_begin(db);
    int result = handler(db, request, answer, error);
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

/* Whoever has the token may change the history, but not read the host's files. */
static int merge(struct store *store, bool is_remote, const cJSON *request, cJSON *answer,
                 struct error *error) {
    const char *path = text_or(request, "path", "");
    if (is_remote || *path != '/')
        return fail(error, EINVAL,
                    "a database can only be imported on the daemon's machine, as its user and "
                    "without " ENV_DAEMON);
    int result =
        merge_database(store, path, MERGE_ALL, cJSON_AddArrayToObject(answer, "imports"), error);
    return result ? -EIO : 0;
}

void change_apply(struct store *store, bool is_remote, const struct buffer *message,
                  struct buffer *reply) {
    struct error error;
    struct wire_change change;
    if (wire_decode_change(message, &change, &error)) {
        api_answer_error(reply, HTTP_BAD_REQUEST, error.text);
        return;
    }
    SCOPED_JSON request = NULL;
    SCOPED_JSON answer = cJSON_CreateObject();
    int result = parse_request(change, &request, &error);
    if (!result && change.kind == CHANGE_MERGE)
        result = merge(store, is_remote, request, answer, &error);
    else if (!result)
        result = transact(&store->db, handlers[change.kind], request, answer, &error);
    api_answer_result(reply, result, answer, &error);
}
