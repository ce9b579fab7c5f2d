/* All that the shim knows of the processor. Nothing outside this folder asks which one it is.
 * Each processor's header defines what is listed here. Any thread.
 *
 * A C++ function returns an object in memory if that has a destructor or more than two words. Its
 * C type is `object_return f(object_place result, PARAMETERS)`, with at most four floating
 * parameters, and it is never called as a C function. A hook of that type which only passes its
 * arguments on also suits a function that returns a word, or nothing.
 *
 *   CALL_FOR_OBJECT(f, address, ...)     calls one; a hook may return its value
 *   OBJECT_HOOK(name, result, ...) {}    defines one, as STATIC_OBJECT_HOOK does for one file
 *   object_address(result)               is where a hook's object goes
 *   EXPORT_HOOK(name, symbol)            gives a hook a public name; list it in exports.map too
 *
 * For calls whose types are known only at run time:
 *
 *   CALL_PARAMETERS, CALL_ARGUMENTS      follow `result` in a hook that passes any such call on
 *   CALL_WORDS(result)                   initialises a union call_words with that hook's words
 *   call_start(returns_object)           gives a struct call_room before the first argument
 *   call_place(room, words, doubles)     takes room for the next, and gives its index in `all`
 *   CALL_STUBS(name, count, originals, skip, also_skip, entered, hook)
 *       defines `count` functions, CALL_STUB_SIZE bytes apart from `name` on. Number i jumps to
 *       originals[i] if either thread-local bool is set. Otherwise it stores i in the thread-local
 *       unsigned `entered`, and jumps to the object hook.
 *
 * The rest:
 *
 *   PROCESSOR_IS_KNOWN                   is false if all this only compiles, and must not be used
 *   DLSYM_STUB(name, hook)               defines a dlsym that jumps to libc's for RTLD_DEFAULT and
 *                                        RTLD_NEXT, and otherwise to `hook`
 *   ON_UNWIND(routine)                   names the personality routine for exceptions that leave
 *                                        this function; a C cleanup would need libgcc
 *   CALLER_FRAME                         is the same in all functions that one frame calls, and
 *                                        is less for a deeper frame
 *   processor_is_import(type)            tells whether a relocation is of the offset table
 *   processor_cycles()                   rises steadily, by some billions a second
 *   processor_take_overflow()            tells whether this thread has overflowed or divided by
 *                                        zero since it last asked */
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

/* What a hook returns once its object is at `address`. */
static inline object_return object_made(void *address) {
    return address;
}

/* Whether CALL_PARAMETERS hold all that has been placed. */
static inline bool call_fits(const struct call_room *room) {
    return room->stack_words <= CALL_STACK_WORDS && room->doubles <= CALL_DOUBLES;
}

#endif
