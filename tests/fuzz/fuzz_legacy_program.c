/* Any bytes as a legacy Paddle program. */
#include "client/paddle/readers.h"
#include "tests/fuzz/program_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct program program = {0};
    struct error error = {""};
    if (legacy_read(data, size, &program, &error))
        require(*error.text);
    else
        check_program(&program, size);
    program_free(&program);
    return 0;
}
