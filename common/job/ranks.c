#include "common/job/ranks.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/env/job_env.h"
#include "common/env/process.h"
#include "common/env/run_id.h"
#include "common/model/notes.h"

enum { KEY_PARTS_MAX = 4, TORCH_LAUNCHER = 2 };

/* The innermost launcher comes first: torchrun under Slurm sets both. */
static const struct launcher {
    const char *rank, *world_size;
    const char *key_prefix;
    /* The variables that all ranks share, or with "--" an option of the process that starts them.
     * There is no key without the first. */
    const char *key[KEY_PARTS_MAX];
    bool key_is_address;
} launchers[] = {
    /* A cluster may set RANK to the node's number, and Paddle's launcher leaves it so. */
    {"PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "paddle ", {"PADDLE_TRAINER_ENDPOINTS"}, true},
    {"PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "paddle ", {"PADDLE_MASTER"}, true},
    [TORCH_LAUNCHER] = {"RANK",
                        "WORLD_SIZE",
                        "torch ",
                        {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"},
                        true},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "mpi ", {"PMIX_NAMESPACE"}, false},
    {"PMI_RANK", "PMI_SIZE", "mpi ", {"PMI_KVSNAME"}, false},
    {"PMI_RANK", "PMI_SIZE", "mpi ", {"--control-port"}, true},
    {"SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     JOB_SLURM_PREFIX,
     {"SLURM_JOB_ID", "SLURM_STEP_ID"},
     false},
};

/* A job that is requeued keeps its id. */
static const char *const allocation[] = {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID",
                                         "SLURM_RESTART_COUNT"};

struct scope ranks_scope(const char *chosen_run_id, struct labels chosen) {
    struct scope scope = {SCOPE_NONE};
    const char *const parts[] = {chosen.model, chosen.version, chosen.name};
    uint64_t hash = ID_HASH_START;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = id_hash(hash, or_else(parts[i], ""));
    if (!chosen_run_id)
        snprintf(scope.text, sizeof scope.text, "%016llx", (unsigned long long)hash);
    return scope;
}

/* The variable's value if it is a number, else -1. */
static int64_t number_in(const char *variable) {
    const char *value = job_env_get(variable);
    int64_t number;
    return value && text_to_number(value, INT32_MAX, &number) == 0 ? number : -1;
}

/* What one launcher says; a member is -1 if it does not. */
struct place {
    int64_t rank, size;
};

static struct place place_under(const struct launcher *launcher) {
    struct place place = {number_in(launcher->rank), number_in(launcher->world_size)};
    /* A batch script has rank 0 of SLURM_NTASKS even if it starts no other task. */
    if (place.size < 0 && text_starts_with(launcher->rank, "SLURM_") &&
        number_in("SLURM_STEP_ID") >= 0)
        place.size = number_in("SLURM_NTASKS");
    return place;
}

static bool is_loopback(const char *address) {
    return text_starts_with(address, "127.") || text_starts_with(address, "localhost") ||
           strcmp(address, "::1") == 0;
}

static const char *key_part(struct buffer *scratch, const char *name) {
    return *name == '-' ? process_find_ancestors_option(scratch, name) : job_env_get(name);
}

/* Returns whether the launcher has a key. */
static bool note_job(struct journal *journal, const struct launcher *launcher, struct place place,
                     const char *scope) {
    char text[128], size[24] = "";
    if (place.size >= 0)
        snprintf(size, sizeof size, "%lld", (long long)place.size);
    snprintf(text, sizeof text, "%s %u %s", scope, geteuid(), size);
    struct buffer scratch = {0};
    const char *first = key_part(&scratch, launcher->key[0]);
    bool has_key = first, is_local = launcher->key_is_address && is_loopback(or_else(first, ""));
    uint64_t hash = id_hash(id_hash(ID_HASH_START, text), or_else(first, ""));
    buffer_free(&scratch);
    if (!has_key)
        return false;
    for (size_t i = 1; i < KEY_PARTS_MAX && launcher->key[i]; i++)
        hash = id_hash(hash, or_else(job_env_get(launcher->key[i]), ""));
    for (size_t i = 0; i < COUNT_OF(allocation); i++)
        hash = id_hash(hash, or_else(job_env_get(allocation[i]), ""));
    /* Every host and container has a loopback of its own. */
    if (is_local)
        hash = run_id_hash_namespace(hash, "net");
    snprintf(text, sizeof text, "%lld %s%016llx", (long long)place.rank, launcher->key_prefix,
             (unsigned long long)hash);
    journal_note(journal, NOTE_JOB, text);
    return true;
}

static void note_place(struct journal *journal, struct place place) {
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)place.rank);
    journal_note(journal, NOTE_RANK, text);
    snprintf(text, sizeof text, "%lld", (long long)place.size);
    if (place.size >= 0)
        journal_note(journal, NOTE_WORLD_SIZE, text);
}

void ranks_note(struct journal *journal, const char *scope, struct group_place group) {
    const struct launcher *launcher = launchers, *end = launchers + COUNT_OF(launchers);
    while (launcher < end && number_in(launcher->rank) < 0)
        launcher++;
    struct place place = launcher < end ? place_under(launcher) : (struct place){-1, -1};
    bool joins = strcmp(scope, SCOPE_NONE) != 0;
    if (group.size > 1 && group.size > place.size) {
        place = (struct place){group.rank, group.size};
        joins = joins && !note_job(journal, &launchers[TORCH_LAUNCHER], place, scope);
    }
    if (place.rank >= 0)
        note_place(journal, place);
    /* Without a key of its own, the launcher around this one may still have one. */
    for (; joins && launcher < end; launcher++) {
        place = place_under(launcher);
        joins = place.rank < 0 || (place.size != 1 && !note_job(journal, launcher, place, scope));
    }
}
