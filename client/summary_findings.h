/* The summary's lines about findings, from a run's document. They hold users' text, not escaped. */
#ifndef CLIENT_SUMMARY_FINDINGS_H
#define CLIENT_SUMMARY_FINDINGS_H

#include <cjson/cJSON.h>

#include "common/buffer.h"

/* Where a summary goes. Write to `line`, then end it. */
struct summary_output {
    void (*print)(void *context, const char *line);
    void *context;
    struct buffer line;
};

/* Prints the line, unless it is empty, and clears it. */
void summary_end_line(struct summary_output *output);

/* How many findings are too large for "working" to be the whole verdict. */
size_t summary_count_large_findings(const cJSON *document);

/* The first `most` findings with their causes and remedies, and how many more there are. */
void summary_list_findings(struct summary_output *output, const cJSON *document, size_t most);

/* For a run that has reasons: that it has no finding, or how much fp32 work has no known reason. */
void summary_write_assurance(struct buffer *out, const cJSON *document);

#endif
