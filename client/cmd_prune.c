/* ampprof prune: removes runs by age. */
#include "client/report_options.h"
#include "client/run_list.h"
#include "common/document/json.h"
#include "common/time_text.h"

extern const struct command prune_command;

/* The first moment that is not old. */
static int64_t parse_cutoff(const char *text) {
    int64_t age_ms, now_ms = wall_ms();
    struct time_span span;
    if (!text)
        command_usage_error(&prune_command, "say which runs with --older-than, such as 30d");
    if (time_text_parse(text, &span) == 0)
        return span.first_ms;
    if (time_text_parse_duration(text, &age_ms))
        command_usage_error(&prune_command,
                            "bad --older-than '%s': use a whole number with s, m, h, d or w, "
                            "such as 30d, or a day such as 2026-01-05",
                            text);
    return age_ms < now_ms ? now_ms - age_ms : 0;
}

static int prune(int argc, char **argv) {
    const char *format_name = NULL, *older_than = NULL, *model = NULL;
    bool dry_run = false;
    const struct command_option options[] = {{"format", .value = &format_name},
                                             {"older-than", .value = &older_than},
                                             {"model", .value = &model},
                                             {"dry-run", .flag = &dry_run},
                                             {0}};
    char **operands = command_parse(&prune_command, argc, argv, options, OPERANDS_MIXED);
    enum format format = parse_format(&prune_command, format_name);
    check_operand_count(&prune_command, operands, 0);
    int64_t cutoff_ms = parse_cutoff(older_than);

    cJSON *request = cJSON_CreateObject();
    json_add_count(request, "before_ms", cutoff_ms);
    json_add_text(request, "model", model);
    json_add_flag(request, "dry_run", dry_run);
    return run_list_change(CHANGE_PRUNE, request, dry_run ? "Would remove" : "Removed", format);
}

const struct command prune_command = {
    .name = "prune",
    .summary = "remove old runs",
    .help = "Usage: ampprof prune --older-than AGE [OPTION]...\n\n"
            "Removes for good the runs that ended more than AGE ago. Running runs always stay.\n\n"
            "Options:\n"
            "  --older-than AGE\n"
            "                a whole number with s, m, h, d or w, such as 30d; or a day or time\n"
            "                in UTC, such as 2026-01-05\n"
            "  --model M     only this model's runs\n"
            "  --dry-run     list the runs, and remove nothing\n" FORMAT_HELP
            "\nExample:\n  ampprof prune --older-than 90d --dry-run\n",
    .run = prune,
};
