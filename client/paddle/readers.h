/* The readers of the two file formats. Each fills an empty program, which the caller frees even
 * after a failure. An error's text is a clause that follows the file's name. One thread. */
#ifndef CLIENT_PADDLE_READERS_H
#define CLIENT_PADDLE_READERS_H

#include "client/paddle/program.h"

/* A ProgramDesc in protobuf: `.pdmodel` or `__model__`. */
int legacy_read(const uint8_t *bytes, size_t size, struct program *program, struct error *error);

/* PIR in JSON, without a byte order mark. */
int pir_read(const uint8_t *bytes, size_t size, struct program *program, struct error *error);

/* Whether the bytes start as a legacy program does, as far as they go. */
bool legacy_has_signature(const uint8_t *bytes, size_t size);

#endif
