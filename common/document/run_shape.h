/* The members of a run's document and what each may hold, as tables. Constant data: any thread. */
#ifndef COMMON_DOCUMENT_RUN_SHAPE_H
#define COMMON_DOCUMENT_RUN_SHAPE_H

#include <cjson/cJSON.h>

#include "common/base.h"

/* What a member may hold. Exactly one of the last three is set. */
struct shape {
    const char *expected; /* completes "must be ..." */
    bool (*accepts)(const cJSON *object, const char *key);
    const struct shape_field *fields;     /* of an object */
    const struct shape_field *row_fields; /* of each object in an array */
};

/* An array of these ends with {0}. */
struct shape_field {
    const char *key;
    const struct shape *shape;
    enum {
        OPTIONAL, /* it may be null too */
        REQUIRED,
        DISTINCT, /* a required count that no other row of its array has */
    } presence;
};

/* The document's own members. Each "coverage" is left out: readers work it out again. */
extern const struct shape_field run_shape[];

#endif
