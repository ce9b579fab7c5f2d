/* What processor.h lists, for any other processor. It lets the shim compile, and hooks nothing. */
#ifndef SHIM_PROCESSOR_UNKNOWN_H
#define SHIM_PROCESSOR_UNKNOWN_H

#include "shim/processor/result_first.h"

#define PROCESSOR_IS_KNOWN false

#define EXPORT_HOOK(name, symbol) __asm__("")
#define ON_UNWIND(routine)
#define CALLER_FRAME ((uintptr_t)0)

union call_words {
    uintptr_t all[1];
};

#define CALL_PARAMETERS uintptr_t word
#define CALL_ARGUMENTS word
#define CALL_WORDS(result)                                                                         \
    {                                                                                              \
        {                                                                                          \
            word                                                                                   \
        }                                                                                          \
    }

static inline struct call_room call_start(bool returns_object) {
    (void)returns_object;
    return (struct call_room){0};
}

static inline unsigned call_place(struct call_room *room, unsigned words, unsigned doubles) {
    (void)room, (void)words, (void)doubles;
    return 0;
}

#define CALL_STUBS(name, count, ...) static const char name[(count) * CALL_STUB_SIZE]
#define DLSYM_STUB(name, hook) static const char *const name = NULL

static inline bool processor_is_import(uint64_t type) {
    (void)type;
    return false;
}

static inline uint64_t processor_cycles(void) {
    return 0;
}

static inline bool processor_take_overflow(void) {
    return false;
}

#endif
