/* Tells network file systems from local ones. Any thread. */
#ifndef COMMON_FILESYSTEM_H
#define COMMON_FILESYSTEM_H

#include "common/base.h"

/* `path` is absolute and need not exist yet. If true, `type` gets the file system's name. */
bool filesystem_is_network(const char *path, char *type, size_t type_size);

#endif
