/* ampprof edit: changes a run's labels. */

#include "client/cli/report_options.h"
#include "client/launch/launch.h"
#include "client/report/run_list.h"
#include "common/json/json.h"
#include "common/json/read.h"

extern const struct command edit_command;

static void check_edits(const struct launch_options *labels, const struct option_list *untags) {
    launch_check(&edit_command, labels);
    if (labels->model && !*labels->model)
        command_usage_error(&edit_command, "--model cannot be empty: every run has a model");
    if (!launch_has_labels(labels) && !untags->count)
        command_usage_error(&edit_command,
                            "give --name, --model, --model-version, --tag or --untag");
}

static void add_label(cJSON *request, const char *key, const char *value) {
    char text[LABEL_MAX + 1];
    if (!value)
        return;
    labels_make_text(text, key, value);
    json_add_text(request, key, *value ? text : NULL);
}

static int edit(int argc, char **argv) {
    const char *format_name = NULL;
    struct launch_options labels = {0};
    struct option_list untags = {0};
    const struct command_option options[] = {
        {"format", .value = &format_name},
        {"model", .value = &labels.model, .once = true},
        {"model-version", .value = &labels.version, .once = true},
        {"name", .value = &labels.name, .once = true},
        {"tag", .list = &labels.tags},
        {"untag", .list = &untags},
        {0}};
    char **operands = command_parse(&edit_command, argc, argv, options, OPERANDS_MIXED);
    enum format format = parse_format(&edit_command, format_name);
    check_operand_count(&edit_command, operands, 1);
    check_edits(&labels, &untags);

    cJSON *request = cJSON_CreateObject(), *tags = cJSON_AddObjectToObject(request, "tags");
    json_add_text(request, "run", operands[0] ? operands[0] : "latest");
    add_label(request, "model", labels.model);
    add_label(request, "version", labels.version);
    add_label(request, "name", labels.name);
    launch_set_tags(&labels.tags, tags);
    for (size_t i = 0; i < untags.count; i++)
        if (!member(tags, untags.items[i]))
            cJSON_AddNullToObject(tags, untags.items[i]);
    return run_list_change(CHANGE_EDIT, request, "Changed", format);
}

const struct command edit_command = {
    .name = "edit",
    .summary = "change a run's name, model, version or tags",
    .help =
        "Usage: ampprof edit [RUN] OPTION...\n\n"
        "Changes how a run is labelled, and nothing that was measured. It prints what it\n"
        "replaces. RUN is as for rm, and by default 'latest'.\n\n"
        "Options:\n"
        "  --name N      set the name; '' takes it away\n"
        "  --model M     move the run to this model\n"
        "  --model-version V\n"
        "                set the version; '' takes it away\n"
        "  --tag K=V     set a tag, with secrets masked; it can be repeated\n"
        "  --untag K     take a tag away, unless --tag sets it; it can be repeated\n" FORMAT_HELP
        "\nExample:\n  ampprof edit latest --model-version v2 --tag baseline=yes --untag wip\n",
    .run = edit,
};
