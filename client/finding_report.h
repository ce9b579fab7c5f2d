/* Findings in words. What these functions write holds users' text, not escaped. */
#ifndef CLIENT_FINDING_REPORT_H
#define CLIENT_FINDING_REPORT_H

#include <cjson/cJSON.h>

#include "common/buffer.h"

/* Appends a row's "module", with the number of layers if it stands for several. Nothing if null. */
void finding_write_module(struct buffer *out, const cJSON *row);

/* Appends "model.py:12", from the file's package or the current folder on. Nothing if null. */
void finding_write_source(struct buffer *out, const cJSON *finding);

/* Appends "in-place, aten::addmm_ in head at model.py:12", without what is not known. */
void finding_write_name(struct buffer *out, const cJSON *finding);

/* Appends "9.0% of FLOPs". */
void finding_write_share(struct buffer *out, const cJSON *finding);

#endif
