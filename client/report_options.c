#include "client/report_options.h"

#include "common/measure_by.h"

enum format parse_format(const struct command *command, const char *name) {
    static const char *const names[FORMAT_COUNT] = {"table", "json", "csv", "markdown"};
    int format = name ? vocabulary_find(names, FORMAT_COUNT, name) : FORMAT_TABLE;
    if (format < 0)
        command_usage_error(command, "unknown format '%s': use table, json, csv or markdown", name);
    return format;
}

void check_measure(const struct command *command, const char *basis, const char *dtype) {
    struct measure_by by;
    struct error error;
    if (measure_by_parse(&by, basis, dtype, &error))
        command_usage_error(command, "%s", error.text);
}

void check_operand_count(const struct command *command, char **operands, size_t allowed) {
    for (size_t i = 0; operands[i]; i++)
        if (i == allowed)
            command_usage_error(command, "unexpected argument '%s'", operands[i]);
}
