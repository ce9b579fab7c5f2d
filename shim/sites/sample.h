/* One op that a framework's hook has picked out to be located in the model and explained. */
#ifndef SHIM_SITES_SAMPLE_H
#define SHIM_SITES_SAMPLE_H

#include "common/model/row.h"

/* The strings last until a fork, and can be compared by address. */
struct whereabouts {
    struct location location;
    bool is_in_norm_or_loss;   /* a module with no children, by the name of its class */
    bool is_in_weight_utility; /* the framework's nn.utils called it, as for spectral_norm */
    bool is_new_module;        /* it has not run before in this sampling_epoch */
    bool has_gil;              /* this thread holds it now, and is the op's own */
};

struct sample;

/* Fills in `cause`, which starts as REASON_NONE with nothing to blame. */
typedef void sample_explain(const struct sample *sample, const struct whereabouts *where,
                            struct cause *cause);

enum { SAMPLE_FACTS_SIZE = 208, SAMPLE_OPERANDS = 6, SAMPLE_RESULTS = 3 };

/* The memory behind a tensor, which its views share. */
struct sample_tensor {
    uintptr_t storage; /* 0 ends a list */
    uint64_t bytes : 56, dtype : 8;
};

struct sample {
    struct row_key key; /* of a row that was counted; its strings last for ever */
    struct work work;
    uint8_t to_dtype; /* enum dtype, of a cast; 0 if it is not known */
    unsigned pass;    /* tells one backward pass from the one before */
    /* Any number that identifies an autograd node, or 0. A forward op names the node that it made.
     * A derivative names the node that runs it, and takes that op's module and cause. */
    uint64_t node;
    uint64_t custom_node;            /* whose backward, written in Python, called this op; or 0 */
    bool node_is_shared;             /* it is one of several ops inside a custom function */
    sample_explain *explain;         /* NULL for a derivative */
    const struct location *recorded; /* by a program, in place of the frames; it lasts for ever */
    /* For an op that is only traced: takes what is found, in place of a site. It has the GIL. */
    void (*keep)(const char *module, const struct cause *cause);
    /* For samples_ask_place, in place of a site. */
    void (*tell)(void *asker, const struct cause *place);
    void *asker;
    bool may_be_blamed; /* for a flaw of its gradient, so its node needs the user's own line too */
    /* For shim/sites/held_memory.h: a backward op's operands, and any op's new results. */
    struct sample_tensor operands[SAMPLE_OPERANDS], results[SAMPLE_RESULTS];
    struct walker *walker;                     /* its thread's, if it is an op that is followed */
    _Alignas(8) char facts[SAMPLE_FACTS_SIZE]; /* for `explain`; no pointer in it may go stale */
};

#endif
