/* For each reason: when it is worth a finding, and what to tell the user. Constant data. */
#ifndef DAEMON_FINDINGS_REASONS_H
#define DAEMON_FINDINGS_REASONS_H

#include "common/buffer.h"
#include "common/vocabulary.h"

/* Whether the reason is a finding in a run in which no op computed in low precision. */
enum without_amp { NEVER, IF_AMP_WAS_ENTERED, ALWAYS };

/* What one fault takes in. */
enum reach {
    REACH_OP,     /* one op at one line */
    REACH_LINE,   /* whatever a `with` at one line encloses */
    REACH_MODULE, /* whole modules, at any line */
    REACH_COUNT
};

struct reason_rule {
    /* The least share of the run that makes a finding, or 0 for none: for a group with matmul, conv
     * or attention work, and for one without. */
    double least_with_flops, least_without_flops;
    enum reach reach;
    enum without_amp without_amp;
    const char *cause, *advice;               /* for reason_phrase */
    const char *paddle_cause, *paddle_advice; /* NULL where those serve */
};

extern const struct reason_rule reason_rules[REASON_COUNT];

/* What a sentence may name, as {op}, {device}, {low}, {size}, {setting} and {autocast}. */
struct wording {
    const char *op, *device;
    const char *low; /* the run's low-precision dtype */
    uint32_t size;
    enum op_class op_class;
    bool is_paddle;
};

void reason_phrase(const char *sentence, const struct wording *wording, struct buffer *out);

#endif
