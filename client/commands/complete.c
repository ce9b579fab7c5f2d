#include "client/commands/complete.h"

#include <stdio.h>
#include <string.h>

#include "client/base/display.h"
#include "client/link/link.h"
#include "common/base/text.h"
#include "common/json/read.h"
#include "common/model/frameworks.h"

enum { PATIENCE_MS = 500 };

struct completion {
    const char *typed;
    ptrdiff_t kept;    /* the length of a leading "--NAME=", which each candidate repeats */
    const char *model; /* as an earlier --model names it, or NULL */
};

/* The first line that fits is used. A test gives each of these values to its command. */
static const struct {
    const char *commands; /* NULL for all */
    const char *option, *values;
} choices[] = {
    {"show analyze", "format", "table json csv markdown paddle"},
    {NULL, "format", "table json csv markdown"},
    {"plan", "basis", "flops bytes calls"},
    {NULL, "basis", "flops bytes calls time gpu_time"},
    {"plan", "dtype", "fp16 bf16"},
    {"ops", "dtype", "fp16 bf16 fp32 fp64 fp8"},
    {NULL, "dtype", "fp16 bf16 fp32 fp64 fp8 fp4"},
    {"show", "by", "op module rank step"},
    {"trend", "by", "time version"},
    {"plan ops", "device", "cpu gpu xpu"},
    {NULL, "device", "cpu cuda"},
    {NULL, "gpu", "auto always off"},
    {NULL, "probe", "auto always off"},
    {NULL, "kind", "live static trace"},
    {NULL, "level", "OD O1 O2"},
    {NULL, "only", "counts kernels profiler graph health windows overhead"},
    {NULL, "phase", "forward backward optimizer"},
    {NULL, "status", "running finished failed killed lost"},
};

/* Prints the candidate if it begins with what was typed. */
static void offer(const struct completion *completion, const char *candidate) {
    SCOPED(buffer) shown = {0};
    display_escape(&shown, candidate);
    /* A name with a control character would break the answer's lines, or steer the terminal. */
    if (strcmp(buffer_text(&shown), candidate) == 0 &&
        text_starts_with(candidate, completion->typed + completion->kept))
        printf("%.*s%s\n", (int)completion->kept, completion->typed, candidate);
}

/* The list has spaces or bars between its words. */
static void offer_list(const struct completion *completion, const char *list) {
    for (size_t length; (length = strcspn(list, " |")); list += length + (list[length] != '\0')) {
        char word[64];
        snprintf(word, sizeof word, "%.*s", (int)length, list);
        offer(completion, word);
    }
}

static void offer_selectors(const struct completion *completion, const cJSON *run) {
    SCOPED(buffer) selector = {0};
    if (text_of(run, "version")) {
        buffer_printf(&selector, "%s@%s", text_or(run, "model", ""), text_of(run, "version"));
        offer(completion, buffer_text(&selector));
    }
    /* Ids would crowd out the names, so they wait until one is begun. */
    if (completion->typed[completion->kept])
        offer(completion, text_or(run, "id", ""));
}

/* It never starts a daemon. The answer may be empty; the caller frees it. */
static struct answer ask(const struct wire_query *query) {
    struct link link;
    struct answer answer = {0};
    if (link_init(&link, NULL))
        return answer;
    link.may_start = false;
    link_ask(&link, query, deadline_in(PATIENCE_MS), &answer, NULL);
    return answer;
}

/* Those of the model's newest job, down to the level that is being typed. */
static void offer_modules(const struct completion *completion) {
    struct answer runs = ask(&(struct wire_query){
        "/api/v1/runs", {{"limit", "1"}, {"kind", "live"}, {"model", completion->model}}, 3});
    const cJSON *newest = member(cJSON_GetArrayItem(member(runs.document, "runs"), 0), "run");
    char route[128], path[SITE_MODULE_MAX + 1], last[SITE_MODULE_MAX + 1] = "";
    snprintf(route, sizeof route, "/api/v1/runs/%s", text_or(newest, "id", ""));
    struct answer run =
        newest ? ask(&(struct wire_query){route, {{"detail", "ranks"}}, 1}) : (struct answer){0};
    const char *typed = completion->typed + completion->kept;
    JSON_EACH(module, member(run.document, "by_module")) {
        const char *name = text_or(module, "module", MODULE_NOT_SEEN);
        if (!text_starts_with(name, typed) || strcmp(name, MODULE_NOT_SEEN) == 0)
            continue;
        snprintf(path, sizeof path, "%.*s",
                 (int)(strlen(typed) + strcspn(name + strlen(typed), ".")), name);
        if (strcmp(path, last) != 0)
            offer(completion, memcpy(last, path, sizeof last));
    }
    answer_free(&run);
    answer_free(&runs);
}

/* Offers a field of the newest runs, or their selectors if it is NULL. */
static void offer_from_history(const struct completion *completion, const char *field) {
    SCOPED(answer) answer = ask(&(struct wire_query){"/api/v1/runs", {{"limit", "200"}}, 1});
    JSON_EACH(item, member(answer.document, "runs")) {
        const cJSON *run = member(item, "run");
        if (!field)
            offer_selectors(completion, run);
        else if (text_of(run, field))
            offer(completion, text_of(run, field));
    }
}

/* A command that takes the path of an export in place of a run says so in its help. */
static void offer_runs(const struct command *command, const struct completion *completion) {
    puts(strstr(command->help, "path of an exported run") ? "files" : "words");
    offer(completion, "latest");
    offer_from_history(completion, NULL);
}

static void complete_value(const struct command *command, const char *option,
                           const struct completion *completion) {
    if (strcmp(option, "baseline") == 0) {
        offer_runs(command, completion);
        return;
    }
    puts(text_is_among(option, "output python") ? "files" : "words");
    if (text_is_among(option, "model model-version"))
        offer_from_history(completion, strcmp(option, "model") == 0 ? "model" : "version");
    if (strcmp(option, "module") == 0)
        offer_modules(completion);
    for (int i = REASON_NONE + 1; strcmp(option, "reason") == 0 && i < REASON_COUNT; i++)
        offer(completion, reason_names[i]);
    for (int id = 0; strcmp(option, "framework") == 0 && id < FRAMEWORK_COUNT; id++)
        offer(completion, frameworks[id].name);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (strcmp(option, choices[i].option) == 0 &&
            (!choices[i].commands || text_is_among(command->name, choices[i].commands))) {
            offer_list(completion, choices[i].values);
            return;
        }
    }
}

/* `place` counts the operands before this one. The word after "Usage: ampprof NAME" tells what they
 * are. */
static void complete_operand(const struct command *command, size_t place,
                             const struct completion *completion) {
    char operand[128] = "";
    sscanf(command->help, "Usage: ampprof %*s%*[[ ]%127[-A-Za-z|]", operand);
    if (strcmp(operand, "RUN") == 0) {
        offer_runs(command, completion);
        return;
    }
    puts(text_is_among(operand, "FILE PROGRAM") ? "files" : "words");
    if (place == 0 && strchr(operand, '|'))
        offer_list(completion, operand);
}

static void offer_commands(const struct command *const *commands, size_t count, const char *typed) {
    const struct completion completion = {.typed = typed};
    puts("words");
    for (size_t i = 0; i < count; i++)
        offer(&completion, commands[i]->name);
    if (typed[0] == '-')
        offer_list(&completion, "--help --version");
}

/* `word` is --NAME, --NAME=VALUE or -L. NULL unless that option takes a value. */
static const struct command_option *option_with_value(const struct command_option *option,
                                                      const char *word) {
    for (; word[0] == '-' && option->name; option++) {
        size_t length = strlen(option->name);
        bool is_long = word[1] == '-' && strcspn(word + 2, "=") == length &&
                       text_starts_with(word + 2, option->name);
        if (is_long || (option->letter && word[1] == option->letter && !word[2]))
            return option->flag ? NULL : option;
    }
    return NULL;
}

static void offer_options(const struct command_option *option, const char *typed) {
    const struct completion completion = {.typed = typed};
    puts("words");
    for (; option->name; option++) {
        char name[64];
        snprintf(name, sizeof name, "--%s", option->name);
        offer(&completion, name);
    }
    offer(&completion, "--help");
}

static void complete_arguments(const struct command *command, char **words,
                               const struct command_option *options, enum operand_style style) {
    const struct command_option *awaiting_value = NULL;
    const char *model = NULL;
    bool options_ended = false;
    size_t at = 0, operands = 0;
    for (; words[at + 1]; at++) {
        const char *word = words[at];
        if (awaiting_value && strcmp(awaiting_value->name, "model") == 0)
            model = word;
        else if (text_starts_with(word, "--model="))
            model = word + strlen("--model=");
        if (awaiting_value)
            awaiting_value = NULL;
        else if (!options_ended && strcmp(word, "--") == 0)
            options_ended = true;
        else if (!options_ended && word[0] == '-')
            awaiting_value = strchr(word, '=') ? NULL : option_with_value(options, word);
        else if (style == OPERANDS_ARE_A_COMMAND)
            break;
        else
            operands++;
    }
    const char *typed = words[at], *equals = strchr(typed, '=');
    bool is_option = !options_ended && typed[0] == '-';
    const struct command_option *joined =
        is_option && equals ? option_with_value(options, typed) : NULL;
    if (awaiting_value)
        complete_value(command, awaiting_value->name, &(struct completion){typed, 0, model});
    else if (joined)
        complete_value(command, joined->name,
                       &(struct completion){typed, equals + 1 - typed, model});
    else if (is_option)
        offer_options(options, typed);
    else if (style == OPERANDS_ARE_A_COMMAND)
        printf("command %zu\n", at + 2);
    else
        complete_operand(command, operands, &(struct completion){.typed = typed});
}

int complete_line(const struct command *const *commands, size_t count, char **words) {
    command_completer = complete_arguments;
    if (!words[0] || !words[1]) {
        offer_commands(commands, count, words[0] ? words[0] : "");
        return 0;
    }
    if (strcmp(words[0], "help") == 0 && !words[2]) {
        offer_commands(commands, count, words[1]);
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(words[0], commands[i]->name) == 0) {
            words[0] = (char *)COMPLETE_OPTION;
            return commands[i]->run(1, words);
        }
    }
    puts("words");
    return 0;
}
