/* Finds damage in an export by the checksum of its counts; export_sums.h is for one that has none.
 * An error's text is a clause that follows the file's name. One thread. */
#ifndef CLIENT_FILES_EXPORT_DAMAGE_H
#define CLIENT_FILES_EXPORT_DAMAGE_H

#include <cjson/cJSON.h>

#include "common/base/error.h"

/* An error's text is DAMAGE_FAULT, what is wrong, DAMAGE_ADVICE, and how to keep the edit. */
#define DAMAGE_FAULT "it was damaged or edited: "
#define DAMAGE_ADVICE ". Export the run again or, to keep an edit that you meant, "

/* Adds the checksum as the document's second member. It is over the values of the counts, so the
 * file's layout, its labels and the order of its members and rows play no part. */
int run_checksum_add(cJSON *document, struct error *error);

/* Checks the member and takes it out, since it would not hold for a part of the document. -ENOENT
 * if there is none. */
int run_checksum_take(cJSON *document, struct error *error);

#endif
