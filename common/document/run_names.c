#include "common/document/run_names.h"

#include "common/vocabulary.h"

const char *const run_status_names[RUN_STATUS_COUNT] = {"running", "failed", "killed", "lost",
                                                        "finished"};
static const char *const run_kind_names[] = {"live", "static", "trace"};

bool is_run_status(const char *name) {
    return vocabulary_find(run_status_names, RUN_STATUS_COUNT, name) >= 0;
}

bool is_run_kind(const char *name) {
    return vocabulary_find(run_kind_names, COUNT_OF(run_kind_names), name) >= 0;
}
