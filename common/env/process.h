/* What /proc tells of a process. Each function reads into `scratch`, which the caller frees. */
#ifndef COMMON_ENV_PROCESS_H
#define COMMON_ENV_PROCESS_H

#include "common/base/buffer.h"

/* A part of the shim's path. */
#define SHIM_LIBRARY "/libampprof"

enum { STAT_PARENT = 4, STAT_START_TIME = 22, ANCESTORS_MAX = 16 };

/* Reads the file /proc/PID/NAME. */
int process_read(struct buffer *scratch, int64_t pid, const char *name);

/* A numeric field of /proc/PID/stat, counted as in proc(5); -1 if it cannot be read. */
int64_t process_stat_field(struct buffer *scratch, int64_t pid, int number);

/* A variable's value in what process_read gave for "environ", or NULL. */
const char *process_find_variable(const struct buffer *environment, const char *name);

/* What follows `option` in the command of the nearest ancestor that has it, or NULL. */
const char *process_find_ancestors_option(struct buffer *scratch, const char *option);

bool process_has_library(struct buffer *scratch, int64_t pid, const char *library);

enum process_kind { PROCESS_WITHOUT_FRAMEWORK, PROCESS_PROFILED, PROCESS_UNSEEN };

/* Whether it has loaded a framework, and if so whether it has the shim. */
enum process_kind process_classify(struct buffer *scratch, int64_t pid);

#endif
