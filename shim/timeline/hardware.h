/* Says in words what a step's time depends on, so that two runs' times are compared only if the
 * words are the same: the processor, the threads that ops may use, and any accelerator. Any thread.
 */
#ifndef SHIM_TIMELINE_HARDWARE_H
#define SHIM_TIMELINE_HARDWARE_H

/* A framework may set this. It is called only after ops have run. */
extern int (*hardware_op_threads)(void);

/* Once the first step has ended. It keeps errno. */
void hardware_note(void);

#endif
