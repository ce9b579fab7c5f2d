/* Small definitions that every part uses. */
#ifndef COMMON_BASE_BASE_H
#define COMMON_BASE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AMPPROF_VERSION "0.2.0"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b))) /* as qsort wants it */
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* Declares a local struct that NAME_free frees on every way out of its block. Start it from {0}. */
#define SCOPED(name) __attribute__((cleanup(name##_free))) struct name

/* For the functions of shim/hot_functions.txt, whose usual case should take no jump. */
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* FLOPs and bytes: one GPU passes 2^63 FLOPs in hours. */
__extension__ typedef unsigned __int128 wide_count;

#endif
