/* The findings of a comparison on standard output. */
#ifndef CLIENT_DIFF_FINDINGS_H
#define CLIENT_DIFF_FINDINGS_H

#include "client/table.h"

/* For people: a table after an empty line, and what to do about the new ones. Without `all`,
 * Markdown's is short enough for a pull request. */
void diff_findings_print(const cJSON *comparison, enum format format, bool all);

#endif
