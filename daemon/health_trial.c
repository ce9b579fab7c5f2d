#include "daemon/health_trial.h"

#include "common/clock.h"
#include "daemon/api.h"

/* Longer than a sender waits to try again. */
enum { FAILURE_LASTS_MS = 15000 };

void health_note_commit(struct health_record *record, const struct error *failure) {
    record->failing_until_ms = failure ? steady_ms() + FAILURE_LASTS_MS : 0;
    if (failure)
        record->failure = *failure;
}

void health_try(const struct health_record *record, struct db *db, struct buffer *reply) {
    struct error cause = record->failure, error;
    db_begin(db);
    /* No run has the empty id. */
    db_run(db, "INSERT OR REPLACE INTO removed_runs VALUES ('', 0)", "");
    db_run(db, "DELETE FROM removed_runs WHERE id = ''", "");
    if (db_end(db, &cause) || steady_ms() < record->failing_until_ms) {
        error_set(&error, "cannot write to the database: %s", cause.text);
        api_answer_error(reply, HTTP_UNAVAILABLE, error.text);
    } else {
        wire_encode_answer(reply, (struct wire_answer){HTTP_OK, "{\"status\":\"ok\"}"});
    }
}
