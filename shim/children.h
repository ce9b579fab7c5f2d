/* Follows the programs that a process starts, whatever environment it gives them.
 *
 * A child that is given an LD_PRELOAD of its own gets the shim added, and one that is given a whole
 * environment of its own gets the run's variables too. Taking LD_PRELOAD alone away is how a job
 * leaves a child out. A child that could not load the shim is started without it. The job's own
 * environment never changes.
 * Threads: any. The replacements for exec are safe after vfork. */
#ifndef SHIM_CHILDREN_H
#define SHIM_CHILDREN_H

#include "shim/elf_imports.h"

/* Whether a NAME=VALUE of the environment is ampprof's. LD_PRELOAD is not, as others share it. */
bool children_is_our_variable(const char *entry);

/* The shim's part of LD_PRELOAD, which is `*length` bytes long. NULL if the shim is not in it, or
 * is disabled. */
const char *children_find_shim(size_t *length);

/* Remembers how this process was started. Call it once, before the program's own code runs. False
 * if the shim was not preloaded or is disabled; the replacements must then not be used. */
bool children_prepare(void);

/* Our replacements for libc's functions that start a program. */
extern const struct replacement children_replacements[];

#endif
