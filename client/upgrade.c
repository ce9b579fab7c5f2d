#include "client/upgrade.h"

#include <string.h>

#include "client/daemon_process.h"
#include "client/display.h"
#include "common/document/read.h"

static const char *remedy(int pid) {
    return daemon_process_is_supervised(pid)
               ? "Restart it where it was started, as with 'systemctl restart ampprofd'"
               : "'ampprof daemon restart' replaces it";
}

void upgrade_notice(struct link *link, struct deadline deadline) {
    static bool checked;
    if (checked)
        return;
    checked = true;
    int pid = req_peer_pid(&link->socket);
    /* A daemon on another machine is not this user's to restart. */
    if (pid <= 0)
        return;
    enum build_match build = daemon_process_build(pid);
    if (build == BUILD_SAME)
        return;
    struct answer status;
    if (link_ask_for_status(link, deadline, &status, NULL) == 0) {
        const char *version = text_or(status.document, "version", AMPPROF_VERSION);
        /* A newer daemon serves older commands, and going back could lock them out of its data. */
        int order = strverscmp(version, AMPPROF_VERSION);
        if (order < 0)
            say("the running daemon is version %s, older than this command's " AMPPROF_VERSION
                ". %s; running jobs lose nothing.",
                version, remedy(pid));
        else if (order == 0 && build == BUILD_OTHER)
            say("the running daemon is another build of version " AMPPROF_VERSION
                " than this command. %s; running jobs lose nothing.",
                remedy(pid));
    }
    answer_free(&status);
}
