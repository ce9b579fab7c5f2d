#include "client/run_file.h"

#include <errno.h>

int run_file_read(const char *path, struct answer *answer, struct error *error) {
    *answer = (struct answer){0};
    return fail(error, ENOSYS, "cannot read %s: not built yet", path);
}

int run_load(struct link *link, const char *selector, const char *basis, const char *dtype,
             struct answer *answer, struct error *error) {
    *answer = (struct answer){0};
    int result = link->paths.socket[0] ? 0 : link_init(link, error);
    return result ? result
                  : link_ask_for_run(link, selector, basis, dtype, deadline_in(LINK_TIMEOUT_MS),
                                     answer, error);
}
