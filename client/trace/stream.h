/* Feeds a file of JSON, gzipped or not, to a parser piece by piece. It shows its progress through a
 * big file if standard error is a terminal. */
#ifndef CLIENT_TRACE_STREAM_H
#define CLIENT_TRACE_STREAM_H

#include <yajl/yajl_parse.h>

#include "common/buffer.h"
#include "common/error.h"

struct stream {
    yajl_handle parser;
    /* While `*is_recognised` is false, the file's bytes also go to `kept`, up to TEXT_FILE_MAX and
     * even past a fault in the JSON. A pipe can then still be read as something else. */
    const bool *is_recognised;
    struct buffer *kept;
    uint64_t digest; /* of the uncompressed content, afterwards */
};

/* -ECANCELED, with no text, if a callback stopped the parser. The error does not name the path. */
int stream_read(struct stream *stream, const char *path, struct error *error);

#endif
