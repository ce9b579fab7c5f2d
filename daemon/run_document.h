/* A stored run as an "ampprof.run/1" document. Runs inside a transaction; errors stick to it. */
#ifndef DAEMON_RUN_DOCUMENT_H
#define DAEMON_RUN_DOCUMENT_H

#include "daemon/run_summary.h"

/* Each has the members of the one before it. */
enum run_detail {
    RUN_OPS,
    RUN_FINDINGS, /* "reasons", "by_module", "findings" and the ranks that stand out */
    RUN_RANKS,    /* "by_rank", with each rank's coverage */
    RUN_WHOLE,    /* each rank's "ops", as raw JSON */
};

/* Fills in `document`, an empty object. Coverage is measured as `call` asks. */
void run_document_write(const struct api_call *call, int64_t run, enum run_detail detail,
                        cJSON *document);

/* Adds "ops" to `parent`, with the rows of one op alone. */
void run_write_op(struct db *db, int64_t run, const char *op, struct work_filter only,
                  cJSON *parent);

#endif
