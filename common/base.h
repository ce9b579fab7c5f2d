/* Small definitions that every part uses. */
#ifndef COMMON_BASE_H
#define COMMON_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AMPPROF_VERSION "0.1.0"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b))) /* as qsort wants it */
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* FLOPs and bytes: one GPU passes 2^63 FLOPs in hours. */
__extension__ typedef unsigned __int128 wide_count;

#endif
