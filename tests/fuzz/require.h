/* A check that libFuzzer reports as a crash. */
#ifndef TESTS_FUZZ_REQUIRE_H
#define TESTS_FUZZ_REQUIRE_H

#include <stdbool.h>
#include <stdlib.h>

static inline void require(bool holds) {
    if (!holds)
        abort();
}

#endif
