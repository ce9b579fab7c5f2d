/* Findings in words. What these functions write holds users' text, not escaped. */
#ifndef CLIENT_REPORT_FINDING_REPORT_H
#define CLIENT_REPORT_FINDING_REPORT_H

#include "common/base/buffer.h"
#include "common/run/run.h"

/* A module that stands for so many layers, as "layers.*.attn ×12". Nothing for NULL. */
void finding_write_module(struct buffer *out, const char *module, size_t layers);

/* Appends "model.py:12", from the file's package or the current folder on. Nothing if null. */
void finding_write_source(struct buffer *out, const struct finding *finding);

/* Appends "in-place, aten::addmm_ in head at model.py:12", without what is not known. */
void finding_write_name(struct buffer *out, const struct finding *finding);

/* Appends "9.0% of FLOPs". */
void finding_write_share(struct buffer *out, const struct finding *finding);

/* Appends a change's text, and then where it was, as a finding's name has that. */
void change_write(struct buffer *out, const struct precision_change *change);

#endif
