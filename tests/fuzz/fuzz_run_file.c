/* Any bytes as an export. What the reader accepts is compared, judged and printed. */
#include <stdio.h>
#include <stdlib.h>

#include "client/diff_report.h"
#include "client/gate.h"
#include "client/module_report.h"
#include "client/run_file.h"
#include "client/run_report.h"
#include "common/document/compare.h"
#include "common/document/read.h"
#include "common/document/run_document.h"
#include "tests/fuzz/require.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static cJSON *baseline;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    require(freopen("/dev/null", "w", stdout));
    require(!run_document_parse(
        "{\"format\": \"ampprof.run/1\","
        " \"run\": {\"id\": \"a\", \"kind\": \"live\", \"status\": \"finished\", \"steps\": 3},"
        " \"ops\": [{\"op\": \"aten::mm\", \"class\": \"matmul\", \"dtype\": \"fp16\","
        "  \"phase\": \"forward\", \"device\": \"cpu\", \"calls\": 3, \"flops\": 90, \"bytes\": "
        "9}]}",
        &baseline, NULL));
    return 0;
}

static void reread(const cJSON *document) {
    char *json = cJSON_PrintUnformatted(document);
    cJSON *again;
    require(!run_document_parse(json, &again, NULL));
    cJSON_Delete(again);
    cJSON_free(json);
}

static void judge(const cJSON *document, int basis) {
    const struct gate_rules rules = {
        {basis, -1}, 0.5, 0.5, 0.01, .keep_fp32 = {{"*max"}, 1}, .no_new_findings = true};
    cJSON *report = cJSON_CreateObject();
    require(gate_judge(&rules, document, baseline, report, NULL) >= 0);
    const cJSON *comparison = member(report, "comparison"), *op;
    double rest = number_of(comparison, "delta");
    cJSON_ArrayForEach(op, member(comparison, "ops"))
        rest -= number_of(op, "contribution");
    require(isnan(number_of(comparison, "delta")) || fabs(rest) < 1e-9);
    diff_report_print(comparison, FORMAT_MARKDOWN, true);
    cJSON_Delete(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct answer answer = {0};
    struct error error;
    buffer_append(&answer.message, data, size);
    if (!run_file_parse(&answer, &error)) {
        reread(answer.document);
        coverage_refresh(answer.document, (struct measure_by){-1, -1});
        run_report_print(answer.document, FORMAT_TABLE);
        if (!module_report_check(answer.document, &error))
            module_report_print(answer.document, (struct run_view){.format = FORMAT_TABLE}, &error);
        for (int basis = -1; basis < BASIS_COUNT; basis++)
            judge(answer.document, basis);
    }
    answer_free(&answer);
    return 0;
}
