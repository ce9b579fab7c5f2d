#include "client/complete_values.h"

#include <stdio.h>
#include <string.h>

#include "client/display.h"
#include "client/link.h"
#include "common/document/read.h"
#include "common/text.h"

enum { PATIENCE_MS = 500 };

/* The first line that fits is used. A test gives each of these values to its command. */
static const struct {
    const char *commands; /* NULL for all */
    const char *option, *values;
} choices[] = {
    {"show analyze", "format", "table json csv markdown paddle"},
    {NULL, "format", "table json csv markdown"},
    {"plan", "basis", "flops bytes calls"},
    {NULL, "basis", "flops bytes calls gpu_time"},
    {"plan", "dtype", "fp16 bf16"},
    {"ops", "dtype", "fp16 bf16 fp32 fp64 fp8"},
    {NULL, "dtype", "fp16 bf16 fp32 fp64 fp8 fp4"},
    {"show", "by", "op module rank"},
    {"trend", "by", "time version"},
    {"plan ops", "device", "cpu gpu xpu"},
    {NULL, "device", "cpu cuda"},
    {NULL, "framework", "torch paddle"},
    {NULL, "gpu", "auto always off"},
    {NULL, "kind", "live static trace"},
    {NULL, "level", "OD O1 O2"},
    {NULL, "phase", "forward backward optimizer"},
    {NULL, "status", "running finished failed killed lost"},
};

static bool is_among(const char *word, const char *list) {
    return text_in_list(word, strlen(word), list);
}

void complete_offer(const struct completion *completion, const char *candidate) {
    struct buffer shown = {0};
    display_escape(&shown, candidate);
    /* A name with a control character would break the answer's lines, or steer the terminal. */
    if (strcmp(buffer_text(&shown), candidate) == 0 &&
        text_starts_with(candidate, completion->typed + completion->kept))
        printf("%.*s%s\n", (int)completion->kept, completion->typed, candidate);
    buffer_free(&shown);
}

void complete_offer_list(const struct completion *completion, const char *list) {
    for (size_t length; (length = strcspn(list, " |")); list += length + (list[length] != '\0')) {
        char word[64];
        snprintf(word, sizeof word, "%.*s", (int)length, list);
        complete_offer(completion, word);
    }
}

static void offer_selectors(const struct completion *completion, const cJSON *run) {
    struct buffer selector = {0};
    if (text_of(run, "version")) {
        buffer_printf(&selector, "%s@%s", text_or(run, "model", ""), text_of(run, "version"));
        complete_offer(completion, buffer_text(&selector));
    }
    buffer_free(&selector);
    /* Ids would crowd out the names, so they wait until one is begun. */
    if (completion->typed[completion->kept])
        complete_offer(completion, text_or(run, "id", ""));
}

/* Offers a field of the newest runs, or their selectors if it is NULL. */
static void offer_from_history(const struct completion *completion, const char *field) {
    const struct wire_query query = {"/api/v1/runs", {{"limit", "200"}}, 1};
    struct link link;
    struct answer answer;
    if (link_init(&link, NULL))
        return;
    link.may_start = false;
    link_ask(&link, &query, deadline_in(PATIENCE_MS), &answer, NULL);
    const cJSON *item;
    cJSON_ArrayForEach(item, member(answer.document, "runs")) {
        const cJSON *run = member(item, "run");
        if (!field)
            offer_selectors(completion, run);
        else if (text_of(run, field))
            complete_offer(completion, text_of(run, field));
    }
    answer_free(&answer);
}

/* A command that takes the path of an export in place of a run says so in its help. */
static void offer_runs(const struct command *command, const struct completion *completion) {
    puts(strstr(command->help, "path of an exported run") ? "files" : "words");
    complete_offer(completion, "latest");
    offer_from_history(completion, NULL);
}

void complete_value(const struct command *command, const char *option,
                    const struct completion *completion) {
    if (strcmp(option, "baseline") == 0) {
        offer_runs(command, completion);
        return;
    }
    puts(is_among(option, "output python") ? "files" : "words");
    if (is_among(option, "model model-version"))
        offer_from_history(completion, strcmp(option, "model") == 0 ? "model" : "version");
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (strcmp(option, choices[i].option) == 0 &&
            (!choices[i].commands || is_among(command->name, choices[i].commands))) {
            complete_offer_list(completion, choices[i].values);
            return;
        }
    }
}

/* The word after "Usage: ampprof NAME" tells what the operands are. */
void complete_operand(const struct command *command, size_t place,
                      const struct completion *completion) {
    char operand[128] = "";
    sscanf(command->help, "Usage: ampprof %*s%*[[ ]%127[-A-Za-z|]", operand);
    if (strcmp(operand, "RUN") == 0) {
        offer_runs(command, completion);
        return;
    }
    puts(is_among(operand, "FILE PROGRAM") ? "files" : "words");
    if (place == 0 && strchr(operand, '|'))
        complete_offer_list(completion, operand);
}
