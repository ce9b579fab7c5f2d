#include "common/job_env.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/notes.h"
#include "common/text.h"

/* The innermost launcher comes first: torchrun under Slurm sets both. */
static const struct {
    const char *rank, *world_size;
} launchers[] = {
    /* A cluster may set RANK to the node's number, and Paddle's launcher leaves it so. */
    {"PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM"},
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    /* A batch script has rank 0 of SLURM_NTASKS even if it starts no other task. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

const char *const gpu_mode_names[GPU_MODE_COUNT] = {"auto", "always", "off"};

bool job_env_is_shim(const char *path, size_t length) {
    const char *slash = memrchr(path, '/', length);
    return text_starts_with(slash ? slash + 1 : path, "libampprof");
}

const char *job_env_get(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool job_env_is_disabled(void) {
    const char *value = job_env_get(ENV_DISABLE);
    return value && strcmp(value, "0") != 0;
}

/* strtod would follow the job's locale. */
int job_env_parse_budget(const char *text, double *share) {
    double digits = 0, scale = 100;
    for (bool in_fraction = false;; text++) {
        if (*text == '.' && !in_fraction) {
            in_fraction = true;
        } else if (*text >= '0' && *text <= '9') {
            digits = 10 * digits + (*text - '0');
            scale *= in_fraction ? 10 : 1;
        } else {
            break;
        }
    }
    *share = digits / scale;
    return *share > 0 && *share <= 1 && (!*text || strcmp(text, "%") == 0) ? 0 : -EINVAL;
}

static bool note_number(struct journal *journal, const char *key, const char *variable) {
    const char *value = job_env_get(variable);
    int64_t number;
    if (!value || text_to_number(value, INT32_MAX, &number))
        return false;
    journal_note(journal, key, value);
    return true;
}

void job_env_note_rank(struct journal *journal) {
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (note_number(journal, NOTE_RANK, launchers[i].rank)) {
            note_number(journal, NOTE_WORLD_SIZE, launchers[i].world_size);
            return;
        }
    }
}
