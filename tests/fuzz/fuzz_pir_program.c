/* Any bytes as a program's file, starting from PIR. This also covers telling the formats apart. */
#include "client/paddle/program_file.h"
#include "tests/fuzz/program_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct program program = {0};
    struct buffer content = {0};
    struct error error = {""};
    buffer_append(&content, data, size);
    if (program_parse(&content, &program, &error))
        require(*error.text);
    else
        check_program(&program, size);
    program_free(&program);
    buffer_free(&content);
    return 0;
}
