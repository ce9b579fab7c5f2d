/* `ampprof run --block -- COMMAND` records a part of a process that is already running COMMAND, and
 * that starts the wrapper itself. Only the Python package's profile() does.
 *
 * A stand-in takes the job's place. It prints the variables that the process must set, as
 * NAME=VALUE with a NUL after each, and closes its output. Then it reads one byte, and exits with
 * that status. If its input ends first, the process has died, and so does the stand-in. */
#ifndef CLIENT_LAUNCH_BLOCK_H
#define CLIENT_LAUNCH_BLOCK_H

/* In the wrapper's child, after preload_apply. */
_Noreturn void block_stand_in(void);

#endif
