#include "client/gpu_report.h"

void gpu_report_print(const cJSON *document, enum format format) {
    (void)document;
    (void)format;
}
