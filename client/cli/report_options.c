#include "client/cli/report_options.h"

#include <string.h>

#include "common/base/text.h"
#include "common/base/user_spelling.h"

enum format parse_format_among(const struct command *command, const char *name,
                               const char *choices) {
    static const char *const names[FORMAT_COUNT] = {"table", "json", "csv", "markdown"};
    int format = name ? typed_find(names, FORMAT_COUNT, name) : FORMAT_TABLE;
    if (format < 0)
        command_usage_error(command, "unknown format '%s': use %s", name, choices);
    return format;
}

enum format parse_format(const struct command *command, const char *name) {
    return parse_format_among(command, name, "table, json, csv or markdown");
}

struct measure_by check_measure(const struct command *command, const char *basis,
                                const char *dtype) {
    struct measure_by by;
    struct error error;
    if (measure_by_parse(&by, basis, dtype, &error))
        command_usage_error(command, "%s", error.text);
    return by;
}

enum dtype parse_dtype(const struct command *command, const char *name, const char *choices) {
    if (!name)
        command_usage_error(command, "--dtype is needed; it takes one of: %s", choices);
    int dtype = typed_find(dtype_names, DTYPE_COUNT, name);
    if (dtype >= 0 && text_is_among(dtype_names[dtype], choices))
        return dtype;
    command_usage_error(command, "--dtype cannot be '%s'; it takes one of: %s", name, choices);
}

void check_operand_count(const struct command *command, char **operands, size_t allowed) {
    for (size_t i = 0; operands[i]; i++)
        if (i == allowed)
            command_usage_error(command, "unexpected argument '%s'", operands[i]);
}
