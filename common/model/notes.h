/* The keys of notes: the facts about a source that are not counts.
 *
 * A note is a key and a text. The first group describes the source itself, and a later value
 * replaces an earlier one. The others describe the run, which keeps the first value that it gets.
 * The daemon stores keys that it does not know, so a new note needs no new format. */
#ifndef COMMON_MODEL_NOTES_H
#define COMMON_MODEL_NOTES_H

/* About the source. */
#define NOTE_FRAMEWORK "framework"
#define NOTE_FRAMEWORK_VERSION "framework_version"
#define NOTE_HOST "host"
#define NOTE_RANK "rank"
#define NOTE_WORLD_SIZE "world_size"
#define NOTE_JOB "job" /* its rank, a space, and a key that all ranks of its job have */
#define JOB_SLURM_PREFIX "slurm "
#define NOTE_UNJOURNALED "unjournaled"         /* why the journal is only in memory */
#define NOTE_UPDATES_MISSING "updates_missing" /* "1" while backward passes go on with no step */
#define NOTE_MEMORY "memory"       /* a line for each holder and dtype, as "weights fp32 1024" */
#define NOTE_EXIT_CODE "exit.code" /* of a launch's job; 128 plus the signal if it was killed */
#define NOTE_EXIT_SIGNAL "exit.signal"

/* About the run, from a process. */
#define NOTE_AUTOCAST_PREFIX "autocast."   /* then a dtype's name */
#define NOTE_AMP_LEVEL_PREFIX "amp_level." /* then O0, OD, O1 or O2 */
#define NOTE_HARDWARE "hardware"           /* what decides a step's time, in words */
#define NOTE_GPU "gpu_note"                /* why there is no GPU data, or why it stops */
#define NOTE_GPU_ESTIMATED "gpu_estimated" /* kernel rows are scaled up from windows */
#define NOTE_GPU_WINDOWS "gpu_windows"     /* how many were opened; for the self-test */
#define NOTE_SAMPLED "sampled"             /* steps were left out, so counts are scaled up */
#define NOTE_DIRECT "direct"               /* the first op that took PyTorch's direct path */
#define NOTE_DIRECT_FAILED "direct_failed" /* one that failed that path's check */
#define NOTE_REASONS_VERSION "reasons_version"
#define NOTE_BLIND_PREFIX "blind." /* then a kind, and optionally ':' and a subject */

/* About the run, from a launch. */
#define NOTE_MODEL "model"
#define NOTE_VERSION "version"
#define NOTE_NAME "name"
#define NOTE_COMMAND "command"
#define NOTE_GIT_COMMIT "git.commit"
#define NOTE_GIT_BRANCH "git.branch"
#define NOTE_GIT_DIRTY "git.dirty" /* "0" or "1" */
#define NOTE_TAG_PREFIX "tag."

/* Kinds of blind spot. */
#define BLIND_ATTACH_FAILED "attach-failed"
#define BLIND_COMPILED "compiled"
#define BLIND_CUDA_GRAPH "cuda-graph"
#define BLIND_CUSTOM_OP "custom-op"
#define BLIND_LEGACY_EXECUTOR "legacy-executor"
#define BLIND_LIGHT_KERNELS "light-kernels"
#define BLIND_LOST_COUNTS "lost-counts"
#define BLIND_MISSING_RANKS "missing-ranks"
#define BLIND_NOT_ATTACHED "not-attached"
#define BLIND_OVERFLOW "overflow"
#define BLIND_OWN_KERNELS "own-kernels"
#define BLIND_NO_OPS "no-ops"
#define BLIND_NO_SHAPES "no-shapes"
#define BLIND_CONTROL_FLOW "control-flow"
#define BLIND_SNAPSHOT "snapshot"
#define BLIND_UNSUPPORTED_DEVICE "unsupported-device"

/* With one of these, a graph's kernels may do products that no op stands for. */
#define BLIND_IN_GRAPHS                                                                            \
    BLIND_CUDA_GRAPH " " BLIND_COMPILED " " BLIND_CUSTOM_OP " " BLIND_OWN_KERNELS

#endif
