/* Finds the shim and the daemon, which lie beside the client's own file. */
#ifndef CLIENT_INSTALL_H
#define CLIENT_INSTALL_H

#include <limits.h>

#include "common/error.h"

int install_find_daemon(char path[PATH_MAX], struct error *error);

/* Gives a path to the shim that LD_PRELOAD can hold. */
int install_find_shim(char path[PATH_MAX], struct error *error);

#endif
