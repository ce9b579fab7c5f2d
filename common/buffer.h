/* A growing run of bytes, always followed by a NUL so that text in it is a C string.
 *
 * Start from {0} and end with buffer_free. When memory runs out, `failed` is set and later appends
 * do nothing, so a caller checks once, at the end. One thread at a time. */
#ifndef COMMON_BUFFER_H
#define COMMON_BUFFER_H

#include "common/base.h"

struct buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

/* Adds `size` bytes for the caller to fill. NULL on failure. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The content as a string; never NULL. Valid until the next change. */
const char *buffer_text(const struct buffer *buffer);

/* Empties the buffer and keeps its memory. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#endif
