/* Which of PyTorch's ops only call other ops. Any thread. Linear time: keep the answer. */
#ifndef CLIENT_TRACE_COMPOSITES_H
#define CLIENT_TRACE_COMPOSITES_H

enum composition {
    HAS_KERNEL,
    COMPOSITE,
    /* Some overloads, which a trace does not tell apart, lead to another of the same name. */
    PARTLY_COMPOSITE,
};

enum composition composition_of(const char *op);

#endif
