/* Takes sampled ops from a framework's hook, finds where in Python they were called, and stores
 * them as sites.
 *
 * The shim never waits for the GIL: the framework may hold a lock that the GIL's holder wants. A
 * sample therefore waits until its own thread has the GIL back, on its way out of the call, when
 * the Python frames are still those that made it.
 *
 * Threads: any. `explain` functions run one at a time, in each thread's order, under a lock; they
 * may keep state of their own, which sampling_epoch dates. Every function keeps errno.
 * Fork: the child drops what waits. */
#ifndef SHIM_SITES_SAMPLES_H
#define SHIM_SITES_SAMPLES_H

#include "common/row.h"

/* The strings last until a fork, and can be compared by address. */
struct whereabouts {
    struct location location;
    bool is_in_norm_or_loss; /* a module with no children, by the name of its class */
    bool has_gil;            /* this thread holds it now, and is the op's own */
};

struct sample;

/* Fills in `cause`, which starts as REASON_NONE with nothing to blame. */
typedef void sample_explain(const struct sample *sample, const struct whereabouts *where,
                            struct cause *cause);

enum { SAMPLE_FACTS_SIZE = 208 };

struct sample {
    struct row_key key; /* of a row that was counted; its strings last for ever */
    struct work work;
    /* Any number that identifies an autograd node, or 0. A forward op names the node that it made.
     * A derivative names the node that runs it, and takes that op's module and cause. */
    uint64_t node;
    bool node_is_shared;     /* it is one of several ops inside a custom function */
    sample_explain *explain; /* NULL for a derivative */
    _Alignas(8) char facts[SAMPLE_FACTS_SIZE]; /* for `explain`; no pointer in it may go stale */
};

/* What the Python side needs to know of a framework. The strings last for ever. */
struct python_framework {
    const char *package_file; /* any file directly in its package's folder; may be NULL */
    const char *module_home, *module_class; /* "torch.nn.modules.module" and "Module" */
    const char *children;                   /* the attribute that holds a module's children */
    void (*on_return)(void); /* told as each call from Python gets the GIL back; may be NULL */
};

/* Call it once for each framework, inside dlopen. `library` holds its Python bindings. */
void samples_prepare(const char *library, const struct python_framework *framework);

/* Call it only if sampling_is_on, after the op has been counted. */
void samples_add(const struct sample *sample);

/* Where this thread is in Python now. All is empty unless it holds the GIL. */
struct location samples_locate(void);

/* Blames the sample's own op and location. */
struct cause cause_here(enum reason reason, const struct sample *sample,
                        const struct whereabouts *where);

#endif
