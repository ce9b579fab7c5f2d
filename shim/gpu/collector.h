/* The work of the thread that owns CUPTI: it opens and closes windows, and reads the records.
 * One thread at a time. */
#ifndef SHIM_GPU_COLLECTOR_H
#define SHIM_GPU_COLLECTOR_H

#include "common/base/error.h"

struct collector_settings {
    bool in_windows;
    int64_t window_ms;
    const char *cupti_path; /* empty for the job's own */
};

/* Subscribes, and opens the first window. */
int collector_start(const struct collector_settings *settings, struct error *error);

/* Call it several times in each window, until the process ends. */
void collector_tick(void);

/* Takes the records that there are and gives CUPTI up for good. `why` goes into the run. */
void collector_release(const char *why);

/* At exit: takes the records that there are, without waiting for the GPU. */
void collector_finish(void);

/* Finishes with this journal. Until it resumes with a new one, collector_discard is the tick. */
void collector_pause(void);
void collector_discard(void);
void collector_resume(void);

/* From the thread that exits, once it has stopped this one for being late. Says what is lost. */
void collector_abandon(void);

#endif
