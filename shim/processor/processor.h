/* All that the shim knows of the processor. Nothing outside this folder asks which one it is.
 * Any thread. Each processor's header defines what is listed here.
 *
 * PROCESSOR_IS_KNOWN is false if the rest only compiles, and no framework may be hooked.
 *
 * Functions that return a C++ object in memory, as they do any with a destructor or above two
 * words: Such a function's C type is `object_return f(object_place result, PARAMETERS)`, with at
 * most four floating parameters. It is never called as a C function. object_address(result) where
 * the object goes object_made(address)                 what a hook returns once the object is there
 *   CALL_FOR_OBJECT(f, address, ...)     calls one; a hook may return its value too
 *   OBJECT_HOOK(name, PARAMETERS) {...}  defines one, and STATIC_OBJECT_HOOK does for one file
 *   EXPORT_HOOK(name, symbol)            gives a hook a public name; list it in exports.map too
 *   A hook of this type that only passes its arguments on also suits a function that returns a
 *   word, or nothing.
 *
 * Calls whose types are known only at run time:
 *   CALL_PARAMETERS, CALL_ARGUMENTS      follow `result` in a hook that passes any such call on
 *   CALL_WORDS(result)                   initialises a union call_words, whose `all` are its words
 *   call_start(returns_object)           a struct call_room before the first argument
 *   call_place(room, words, doubles)     takes room for the next one, and gives its first word
 *   CALL_STUBS(name, count, originals, skip, also_skip, entered, hook)
 *       defines `count` functions, CALL_STUB_SIZE bytes apart from `name` on. Number i jumps to
 *       originals[i] if either thread-local bool is set. Otherwise it stores i in the thread-local
 *       unsigned `entered` and jumps to the object hook.
 *
 * The rest:
 *   DLSYM_STUB(name, hook)               defines a dlsym that leaves RTLD_DEFAULT and RTLD_NEXT to
 *                                        libc, which sees the caller's address, and the rest to
 * `hook` ON_UNWIND(routine)                   has the unwinder call a personality routine as an
 * exception leaves this function; a C cleanup would need libgcc CALLER_FRAME is the same in all
 * functions that one frame calls, and less for a deeper one processor_is_import(type) whether a
 * relocation fills a slot of the offset table processor_cycles()                   a steady count
 * that rises by some billions a second processor_take_overflow()            whether this thread has
 * overflowed or divided by zero since it last asked */
#ifndef SHIM_PROCESSOR_PROCESSOR_H
#define SHIM_PROCESSOR_PROCESSOR_H

#define PROCESSORS_KNOWN "x86-64 and aarch64"

#if defined __x86_64__ && defined __LP64__
#include "shim/processor/x86_64.h"
#elif defined __AARCH64EL__ && defined __LP64__
#include "shim/processor/aarch64.h"
#else
#include "shim/processor/unknown.h"
#endif

static inline object_return object_made(void *address) {
    return address;
}

/* Whether CALL_PARAMETERS hold all that has been placed. */
static inline bool call_fits(const struct call_room *room) {
    return room->stack_words <= CALL_STACK_WORDS && room->doubles <= CALL_DOUBLES;
}

#endif
