/* Writes a command line for the record, with its secrets masked. No shared state. */
#ifndef CLIENT_SECRETS_H
#define CLIENT_SECRETS_H

#include "common/buffer.h"

/* Appends the NULL-ended `argv` as a shell would take it, with "***" for each secret: the value of
 * a name that suggests one, a URL's credentials, and text shaped like a well-known token. It also
 * looks inside arguments, such as the script of `bash -c`. In doubt it masks. */
void secrets_mask_command(struct buffer *out, const char *const *argv);

#endif
