/* The members of a run's document and what each may hold, as tables. Constant data: any thread. */
#ifndef COMMON_DOCUMENT_RUN_SHAPE_H
#define COMMON_DOCUMENT_RUN_SHAPE_H

#include <cjson/cJSON.h>

#include "common/base.h"

/* What a member may hold. Exactly one of the last four is set. */
struct shape {
    const char *expected; /* completes "must be ..." */
    bool (*accepts)(const cJSON *value);
    const struct shape_field *fields; /* of an object; ends with {0} */
    const struct shape *elements;     /* of an array */
    const struct shape *values;       /* of an object with any keys */
};

struct shape_field {
    const char *key;
    const struct shape *shape;
    enum { OPTIONAL, REQUIRED } presence; /* an optional member may be null too */
};

/* The document's own members. Each "coverage" is left out: readers work it out again. */
extern const struct shape_field run_shape[];

#endif
