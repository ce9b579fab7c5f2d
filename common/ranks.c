#include "common/ranks.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/job_env.h"
#include "common/notes.h"
#include "common/run_id.h"
#include "common/text.h"

enum { KEY_PARTS_MAX = 4 };

/* The innermost launcher comes first: torchrun under Slurm sets both. */
static const struct launcher {
    const char *rank, *world_size;
    const char *key_prefix;
    /* The variables that all ranks share. There is no key without the first. */
    const char *key[KEY_PARTS_MAX];
    bool key_is_address;
} launchers[] = {
    /* A cluster may set RANK to the node's number, and Paddle's launcher leaves it so. */
    {"PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "paddle ", {"PADDLE_TRAINER_ENDPOINTS"}, true},
    {"PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "paddle ", {"PADDLE_MASTER"}, true},
    {"RANK", "WORLD_SIZE", "torch ", {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"}, true},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "mpi ", {"PMIX_NAMESPACE"}, false},
    {"PMI_RANK", "PMI_SIZE", "mpi ", {"PMI_KVSNAME"}, false},
    {"SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     JOB_SLURM_PREFIX,
     {"SLURM_JOB_ID", "SLURM_STEP_ID"},
     false},
};

/* A job that is requeued keeps its id. */
static const char *const allocation[] = {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID",
                                         "SLURM_RESTART_COUNT"};

static const char *or_empty(const char *text) {
    return text ? text : "";
}

struct scope ranks_scope(const char *chosen_run_id, struct labels chosen) {
    struct scope scope = {SCOPE_NONE};
    const char *const parts[] = {chosen.model, chosen.version, chosen.name};
    uint64_t hash = ID_HASH_START;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = id_hash(hash, or_empty(parts[i]));
    if (!chosen_run_id)
        snprintf(scope.text, sizeof scope.text, "%016llx", (unsigned long long)hash);
    return scope;
}

/* The variable's value if it is a number, else NULL. */
static const char *number_in(const char *variable) {
    const char *value = job_env_get(variable);
    int64_t number;
    return value && text_to_number(value, INT32_MAX, &number) == 0 ? value : NULL;
}

static const char *world_size_of(const struct launcher *launcher) {
    const char *size = number_in(launcher->world_size);
    /* A batch script has rank 0 of SLURM_NTASKS even if it starts no other task. */
    bool is_step = text_starts_with(launcher->rank, "SLURM_") && number_in("SLURM_STEP_ID");
    return !size && is_step ? number_in("SLURM_NTASKS") : size;
}

static bool is_loopback(const char *address) {
    return text_starts_with(address, "127.") || text_starts_with(address, "localhost") ||
           strcmp(address, "::1") == 0;
}

static void note_job(struct journal *journal, const struct launcher *launcher, const char *scope) {
    char text[128];
    snprintf(text, sizeof text, "%s %u %s", scope, geteuid(), or_empty(world_size_of(launcher)));
    uint64_t hash = id_hash(ID_HASH_START, text);
    for (size_t i = 0; i < KEY_PARTS_MAX && launcher->key[i]; i++)
        hash = id_hash(hash, or_empty(job_env_get(launcher->key[i])));
    for (size_t i = 0; i < COUNT_OF(allocation); i++)
        hash = id_hash(hash, or_empty(job_env_get(allocation[i])));
    /* Every host and container has a loopback of its own. */
    if (launcher->key_is_address && is_loopback(or_empty(job_env_get(launcher->key[0]))))
        hash = run_id_hash_namespace(hash, "net");
    snprintf(text, sizeof text, "%.16s %s%016llx", or_empty(number_in(launcher->rank)),
             launcher->key_prefix, (unsigned long long)hash);
    journal_note(journal, NOTE_JOB, text);
}

void ranks_note(struct journal *journal, const char *scope) {
    bool has_rank = false;
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const struct launcher *launcher = &launchers[i];
        const char *rank = number_in(launcher->rank), *size = world_size_of(launcher);
        if (!rank)
            continue;
        if (!has_rank)
            journal_note(journal, NOTE_RANK, rank);
        if (!has_rank && size)
            journal_note(journal, NOTE_WORLD_SIZE, size);
        has_rank = true;
        if (strcmp(scope, SCOPE_NONE) == 0 || (size && strcmp(size, "1") == 0))
            return;
        /* Without a key of its own, the launcher around this one may still have one. */
        if (job_env_get(launcher->key[0])) {
            note_job(journal, launcher, scope);
            return;
        }
    }
}
