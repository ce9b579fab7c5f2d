/* The labels that a command gives a run, and the launch record: a journal in which the wrapper says
 * what the run is, and later how it ended. */
#ifndef CLIENT_LAUNCH_LAUNCH_H
#define CLIENT_LAUNCH_LAUNCH_H

#include <cjson/cJSON.h>

#include "client/cli/command.h"
#include "common/job/ranks.h"

struct launch_options {
    const char *model, *version, *name; /* NULL for the default */
    const char *run_id;                 /* likewise */
    struct option_list tags;            /* KEY=VALUE */
    const char *const *command;
};

/* Whether a model, a version, a name or a tag was given. */
bool launch_has_labels(const struct launch_options *options);

/* Exits for bad usage if a label could not be stored as it is. */
void launch_check(const struct command *command, const struct launch_options *options);

/* Puts checked KEY=VALUE tags into the object `tags`, with secrets masked. */
void launch_set_tags(const struct option_list *given, cJSON *tags);

/* An object of the notes that name a run, with defaults filled in and secrets masked. The caller
 * deletes it. */
cJSON *launch_describe(const struct launch_options *options);

struct scope launch_scope(const struct launch_options *options);

/* Chooses the run's id and writes everything that is known before the job starts. */
int launch_begin(struct journal *journal, const char *folder, const struct launch_options *options,
                 struct error *error);

void launch_end(struct journal *journal, int wait_status);

#endif
