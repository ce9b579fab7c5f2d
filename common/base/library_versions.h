/* The oldest release of each library that ampprof works with. scripts/check-libraries holds the
 * headers to these, and the programs check the shared libraries that they have loaded. */
#ifndef COMMON_BASE_LIBRARY_VERSIONS_H
#define COMMON_BASE_LIBRARY_VERSIONS_H

#include <errno.h>
#include <string.h>

#include "common/base/error.h"

#define OLDEST_cJSON "1.7.13"         /* cJSON_GetNumberValue */
#define OLDEST_libmicrohttpd "0.9.71" /* enum MHD_Result */
#define OLDEST_libuv "1.40.0"         /* uv_timer_get_due_in */
#define OLDEST_SQLite "3.37.0"        /* STRICT tables */
#define OLDEST_zlib "1.2.9"           /* crc32_z; the loader itself names an older one */

#define library_check(name, version, error)                                                        \
    library_check_version(#name, version, OLDEST_##name, error)

static inline int library_check_version(const char *name, const char *version, const char *oldest,
                                        struct error *error) {
    if (strverscmp(version, oldest) >= 0)
        return 0;
    return fail(error, ENOTSUP,
                "%s %s is too old: ampprof needs %s or later. Upgrade it, or install one of "
                "ampprof's wheels, which bring their own",
                name, version, oldest);
}

#endif
