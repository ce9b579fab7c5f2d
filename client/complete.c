#include "client/complete.h"

#include <stdio.h>
#include <string.h>

#include "client/complete_values.h"
#include "common/text.h"

static void offer_commands(const struct command *const *commands, size_t count, const char *typed) {
    const struct completion completion = {typed, 0};
    puts("words");
    for (size_t i = 0; i < count; i++)
        complete_offer(&completion, commands[i]->name);
    if (typed[0] == '-')
        complete_offer_list(&completion, "--help --version");
}

int complete_line(const struct command *const *commands, size_t count, char **words) {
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
    const struct completion completion = {typed, 0};
    puts("words");
    for (; option->name; option++) {
        char name[64];
        snprintf(name, sizeof name, "--%s", option->name);
        complete_offer(&completion, name);
    }
    complete_offer(&completion, "--help");
}

void complete_arguments(const struct command *command, char **words,
                        const struct command_option *options, enum operand_style style) {
    const struct command_option *awaiting_value = NULL;
    bool options_ended = false;
    size_t at = 0, operands = 0;
    for (; words[at + 1]; at++) {
        const char *word = words[at];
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
        complete_value(command, awaiting_value->name, &(struct completion){typed, 0});
    else if (joined)
        complete_value(command, joined->name, &(struct completion){typed, equals + 1 - typed});
    else if (is_option)
        offer_options(options, typed);
    else if (style == OPERANDS_ARE_A_COMMAND)
        printf("command %zu\n", at + 2);
    else
        complete_operand(command, operands, &(struct completion){typed, 0});
}
