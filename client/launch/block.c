#include "client/launch/block.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/env/job_env.h"

/* ENV_CUDA_INJECTION is left out: the driver would load a second shim into the process. */
_Noreturn void block_stand_in(void) {
    for (char *const *each = environ; *each; each++)
        if (text_starts_with(*each, ENV_PREFIX) || text_starts_with(*each, ENV_PRELOAD "="))
            printf("%s%c", *each, '\0');
    fclose(stdout);
    unsigned char status = 0;
    if (read(STDIN_FILENO, &status, 1) != 1)
        raise(SIGKILL);
    _exit(status);
}
