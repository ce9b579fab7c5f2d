/* What shell completion offers for an option's value and for an operand. It asks a daemon that is
 * running for the names of runs, and never starts one. complete.h describes the output. */
#ifndef CLIENT_COMPLETE_VALUES_H
#define CLIENT_COMPLETE_VALUES_H

#include "client/command.h"

struct completion {
    const char *typed;
    ptrdiff_t kept; /* the length of a leading "--NAME=", which each candidate repeats */
};

/* These print the candidates that begin with what was typed. A list has spaces or bars between. */
void complete_offer(const struct completion *completion, const char *candidate);
void complete_offer_list(const struct completion *completion, const char *list);

/* These print a whole answer. `place` counts the operands before this one. */
void complete_value(const struct command *command, const char *option,
                    const struct completion *completion);
void complete_operand(const struct command *command, size_t place,
                      const struct completion *completion);

#endif
