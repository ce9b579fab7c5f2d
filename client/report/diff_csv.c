#include "client/report/diff_csv.h"

#include "common/json/json.h"
#include "common/json/read.h"
#include "common/run/run.h"

void diff_add_dtypes(struct table *table, const cJSON *use) {
    const cJSON *dtypes = member(use, "dtypes");
    struct buffer text = {0};
    double shares[DTYPE_COUNT];
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        shares[dtype] = number_of(dtypes, dtype_names[dtype]);
    if (cJSON_GetArraySize(dtypes) == 1)
        buffer_append_text(&text, dtypes->child->string);
    else
        label_write_shares(&text, shares, table_share_labeler(table->format));
    table_add_buffer(table, &text);
}

void diff_add_phases(struct table *table, const cJSON *op) {
    struct buffer text = {0};
    JSON_EACH(phase, member(op, "phases"))
        buffer_printf(&text, "%s%s", text.size ? ", " : "", phase->valuestring);
    table_add_buffer(table, &text);
}

static void add_use(struct table *table, const cJSON *use) {
    diff_add_dtypes(table, use);
    table_add_number(table, number_of(use, "coverage"), NULL);
    table_add_number(table, number_of(use, "calls"), NULL);
    table_add_number(table, number_of(use, "work"), NULL);
}

/* A cell is empty where the row is of a kind that lacks that member. */
static void add_row(struct table *table, const cJSON *comparison, const char *kind,
                    const cJSON *row) {
    table_add(table, text_of(row, "op"));
    table_add(table, text_of(row, "class"));
    table_add(table, text_of(row, "change"));
    table_add_number(table, number_of(row, "contribution"), NULL);
    diff_add_phases(table, row);
    table_add(table, text_or(row, "basis", text_of(comparison, "basis")));
    table_add(table, text_of(comparison, "unit"));
    add_use(table, member(row, "a"));
    add_use(table, member(row, "b"));
    table_add(table, kind);
    table_add(table, text_of(row, "module"));
    table_add(table, text_of(row, "reason"));
    table_add(table, text_of(row, "file"));
    table_add_number(table, number_of(row, "line"), NULL);
    table_add_number(table, number_of(row, "share_a"), NULL);
    table_add_number(table, number_of(row, "share_b"), NULL);
    struct buffer modules = {0};
    if (cJSON_GetArraySize(member(row, "modules")))
        json_append(&modules, member(row, "modules"));
    table_add_buffer(table, &modules);
}

void diff_csv_print(const struct comparison *comparison) {
    static const struct column columns[] = {
        {"op", false},        {"class", false},  {"change", false},  {"contribution", true},
        {"phases", false},    {"basis", false},  {"unit", false},    {"a_dtypes", false},
        {"a_coverage", true}, {"a_calls", true}, {"a_work", true},   {"b_dtypes", false},
        {"b_coverage", true}, {"b_calls", true}, {"b_work", true},   {"row", false},
        {"module", false},    {"reason", false}, {"file", false},    {"line", true},
        {"share_a", true},    {"share_b", true}, {"modules", false}, {0}};
    static const struct {
        const char *key, *kind;
    } lists[] = {{"ops", "op"}, {"modules", "module"}, {"findings", "finding"}};
    struct table table = {.columns = columns,
                          .format = FORMAT_CSV,
                          .is_sampled = comparison->runs[RUN_A]->facts.is_sampled ||
                                        comparison->runs[RUN_B]->facts.is_sampled};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        JSON_EACH(row, member(comparison->json, lists[i].key))
            add_row(&table, comparison->json, lists[i].kind, row);
    table_print(&table);
}
