/* Finds the shim and the daemon. In the build and in an installation they lie beside the client's
 * own file, to which the name on PATH is a link. So no path is compiled in. */
#ifndef CLIENT_INSTALL_H
#define CLIENT_INSTALL_H

#include <limits.h>

#include "common/error.h"

int install_find_daemon(char path[PATH_MAX], struct error *error);

/* Gives a path to the shim that LD_PRELOAD can hold. */
int install_find_shim(char path[PATH_MAX], struct error *error);

#endif
