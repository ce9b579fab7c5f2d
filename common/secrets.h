/* Masks secrets in what a run records, and ampprof's own token. They call getenv. */
#ifndef COMMON_SECRETS_H
#define COMMON_SECRETS_H

#include "common/buffer.h"

/* Appends the NULL-ended `argv` as a shell would take it, with "***" for each secret: the value of
 * a name that suggests one, a URL's credentials, and text shaped like a well-known token. It also
 * looks inside arguments, such as the script of `bash -c`. In doubt it masks. */
void secrets_mask_command(struct buffer *out, const char *const *argv);

/* Appends a tag's value. The user chose to store it, so only what is surely a secret is masked. */
void secrets_mask_tag(struct buffer *out, const char *key, const char *value);

#endif
