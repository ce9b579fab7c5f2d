#include "client/link/runs_elsewhere.h"

#include <string.h>
#include <unistd.h>

#include "client/base/display.h"
#include "common/base/filesystem.h"
#include "common/base/text.h"
#include "common/format/journal.h"
#include "common/json/read.h"

static void say_waiting(const char *folder, const struct paths *own) {
    SCOPED(buffer) paths = {0};
    filesystem_list(&paths, folder, "");
    BUFFER_EACH_TEXT(path, paths) {
        if (strcmp(text_file_name(path), text_file_name(own->journals)) != 0 &&
            journal_count_files(path))
            say("journals for another daemon wait in %s. A command with that daemon in " ENV_DAEMON
                " sends them; or 'ampprof import' that folder, and delete it",
                path);
    }
}

void elsewhere_say_rescued(const struct paths *own) {
    SCOPED(buffer) paths = {0};
    filesystem_list(&paths, own->data, RESCUED_SUFFIX);
    BUFFER_EACH_TEXT(path, paths) {
        if (text_starts_with(text_file_name(path), RESCUED_PREFIX))
            say("the runs of a database that was deleted, moved or replaced are saved in %s. "
                "'ampprof import' of that file adds them to the history; delete it when you are "
                "done",
                path);
    }
}

static void say_if_stranded(struct link *link, const struct paths *fallback,
                            struct deadline deadline) {
    SCOPED(answer) status = {0};
    if (!link->endpoint.is_remote && access(fallback->database, F_OK) == 0 &&
        link_ask_for_status_quietly(link, deadline, &status) == 0 &&
        !cJSON_IsFalse(member(status.document, "stranded_runs")))
        say("the daemon cannot take in the runs that went to %s; its log is %s. '" ENV_HOME
            "=%s ampprof runs' lists them",
            fallback->data, link->paths.log, fallback->data);
}

void elsewhere_say_all(struct link *link, struct deadline deadline) {
    static bool has_spoken;
    struct paths found, fallback;
    if (has_spoken)
        return;
    has_spoken = true;
    if (!link->endpoint.is_remote)
        elsewhere_say_rescued(&link->paths);
    /* The link's folder of journals is a subfolder if its daemon is remote. */
    if (!link->paths.notice.text[0] && paths_find(&found, NULL) == 0)
        say_waiting(found.journals, &link->paths);
    if (!paths_find_fallback(&link->paths, &fallback))
        return;
    say_waiting(fallback.journals, &link->paths);
    say_if_stranded(link, &fallback, deadline);
}
