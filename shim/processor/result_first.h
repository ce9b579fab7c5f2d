/* The object functions of processor.h, where the result's address is simply the first argument. */
#ifndef SHIM_PROCESSOR_RESULT_FIRST_H
#define SHIM_PROCESSOR_RESULT_FIRST_H

#include "shim/processor/parts.h"

typedef struct {
    void *address;
} object_place;

static inline void *object_address(object_place result) {
    return result.address;
}

#define CALL_FOR_OBJECT(function, address, ...) (function)((object_place){(address)}, __VA_ARGS__)

#define OBJECT_HOOK(name, ...) object_return name(__VA_ARGS__)
#define STATIC_OBJECT_HOOK(name, ...) static __attribute__((used)) OBJECT_HOOK(name, __VA_ARGS__)

#endif
