/* What both program fuzzers do with a program that its reader accepted: analyse, plan and print it.
 * Include it in one file. */
#ifndef TESTS_FUZZ_PROGRAM_CHECKS_H
#define TESTS_FUZZ_PROGRAM_CHECKS_H

#include <stdio.h>
#include <stdlib.h>

#include "client/paddle/analysis.h"
#include "client/paddle/op_table.h"
#include "client/paddle/plan.h"
#include "client/paddle/plan_report.h"
#include "common/document/read.h"
#include "common/document/run_document.h"
#include "tests/fuzz/require.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct measure_by by_default = {-1, -1};
static cJSON *lists;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    require(freopen("/dev/null", "w", stdout));
    lists = cJSON_Parse("{\"allow\": [\"matmul_v2\"], \"block\": [\"exp\"], \"no_kernel\": "
                        "[\"relu\"], \"legacy_names\": {\"matmul\": \"matmul_v2\"}}");
    return 0;
}

static void check_analysis(const struct program *program) {
    cJSON *document = analysis_document(program, NULL, by_default), *again;
    double calls = 0;
    const cJSON *row;
    cJSON_ArrayForEach(row, member(document, "native_ops"))
        calls += number_of(row, "calls");
    require(calls == (double)program_op_count(program));
    /* The daemon must be willing to store it. */
    char *json = cJSON_PrintUnformatted(document);
    require(!run_document_parse(json, &again, NULL));
    require(!analysis_add_blocks(program, by_default, document));
    require(!op_table_print(document, false, NULL));
    cJSON_Delete(again);
    cJSON_free(json);
    cJSON_Delete(document);
}

/* `seed` picks the plan's settings. */
static void check_program(struct program *program, size_t seed) {
    check_analysis(program);
    if (plan_check_program(program, NULL))
        return;
    enum amp_level level = seed % LEVEL_COUNT;
    const struct amp_settings settings = {level, seed & 1 ? DTYPE_FP16 : DTYPE_BF16,
                                          level != LEVEL_O2 || seed & 2, level == LEVEL_O2, lists};
    cJSON *plan = plan_document(program, &settings, by_default);
    require(plan);
    plan_report_print(plan, FORMAT_TABLE);
    cJSON_Delete(plan);
}

#endif
