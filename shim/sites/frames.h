/* Reads this thread's Python stack: which module is running, and which of the user's lines.
 * The GIL must be held, and it guards all state. No reference is kept to any object of the job. */
#ifndef SHIM_SITES_FRAMES_H
#define SHIM_SITES_FRAMES_H

#include "shim/sites/samples.h"

struct frames_answer {
    char module[SITE_MODULE_MAX + 1], file[SITE_FILE_MAX + 1]; /* empty if there is none */
    uint32_t line;
    bool is_in_norm_or_loss;
};

/* Inside dlopen, after python_bind. */
void frames_add_framework(const struct python_framework *framework);

void frames_read(struct frames_answer *answer);

#endif
