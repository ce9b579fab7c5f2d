/* The options that commands which report have in common. Each function exits on bad usage. */
#ifndef CLIENT_CLI_REPORT_OPTIONS_H
#define CLIENT_CLI_REPORT_OPTIONS_H

#include "client/base/table.h"
#include "client/cli/command.h"
#include "common/model/measure_by.h"

#define FORMAT_HELP "  --format F    table (the default), json, csv or markdown\n"
#define MEASURE_HELP                                                                               \
    "  --basis B     measure coverage by flops, bytes, calls, time or gpu_time; by default "       \
    "flops,\n"                                                                                     \
    "                gpu_time if the ops miss most of the work, or calls if FLOPs are not known\n" \
    "  --dtype D     measure one dtype, such as fp16, in place of all low precision\n"

/* NULL gives the default. */
enum format parse_format(const struct command *command, const char *name);

/* The same, for a command that has looked for formats of its own; `choices` lists them all. */
enum format parse_format_among(const struct command *command, const char *name,
                               const char *choices);

struct measure_by check_measure(const struct command *command, const char *basis,
                                const char *dtype);

/* A --dtype that must be given, and be one of the space-separated `choices`. */
enum dtype parse_dtype(const struct command *command, const char *name, const char *choices);

/* Refuses operands beyond the first `allowed`. */
void check_operand_count(const struct command *command, char **operands, size_t allowed);

#endif
