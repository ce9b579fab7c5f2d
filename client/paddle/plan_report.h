/* A plan's document on standard output, for people or, as CSV, its op table for programs. */
#ifndef CLIENT_PADDLE_PLAN_REPORT_H
#define CLIENT_PADDLE_PLAN_REPORT_H

#include <cjson/cJSON.h>

#include "client/table.h"

void plan_report_print(const cJSON *document, enum format format);

#endif
