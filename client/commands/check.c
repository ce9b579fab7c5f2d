/* ampprof check: the gate for CI. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/base/display.h"
#include "client/cli/report_options.h"
#include "client/files/run_file.h"
#include "client/gate/gate.h"
#include "client/report/diff_report.h"
#include "common/base/text.h"
#include "common/json/read.h"
#include "common/run/run.h"

extern const struct command check_command;

struct check_request {
    const char *run, *baseline;
    enum format format;
    struct gate_rules rules;
};

/* As a share; NaN if the option was not given. */
static double parse_percent(const char *option, const char *text) {
    if (!text)
        return NAN;
    char *end;
    double percent = strtod(text, &end);
    bool is_decimal = end > text && strspn(text, "0123456789.eE+-") >= (size_t)(end - text);
    if (!is_decimal || (*end && strcmp(end, "%") != 0) || percent < 0 || percent > 100)
        command_usage_error(&check_command,
                            "bad --%s '%s': use a number from 0 to 100, such as 12.5", option,
                            text);
    return fabs(percent) / 100;
}

/* JSON has shares, so 0.9 may be meant as 90, and would then let almost anything pass. */
static double parse_floor(const char *option, const char *text) {
    double share = parse_percent(option, text);
    if (share > 0 && share < 0.01 && !strchr(text, '%'))
        say("--%s %s means %s%%, not %s%%", option, text, text, label_decimal(share * 1e4, 6).text);
    return share;
}

static void check_patterns(const struct option_list *patterns, const char *complaint) {
    for (size_t i = 0; i < patterns->count; i++)
        if (!*patterns->items[i] || !utf8_is_valid(patterns->items[i]))
            command_usage_error(&check_command, "%s", complaint);
}

static void parse_request(int argc, char **argv, struct check_request *request) {
    struct gate_rules *rules = &request->rules;
    const char *format = NULL, *basis = NULL, *dtype = NULL;
    const char *min_coverage = NULL, *min_tensor_core = NULL, *max_drop = NULL;
    const struct command_option options[] = {{"format", .value = &format},
                                             {"basis", .value = &basis},
                                             {"dtype", .value = &dtype},
                                             {"baseline", .value = &request->baseline},
                                             {"min-coverage", .value = &min_coverage},
                                             {"min-tensor-core", .value = &min_tensor_core},
                                             {"max-drop", .value = &max_drop},
                                             {"keep-fp32", .list = &rules->keep_fp32},
                                             {"no-new-findings", .flag = &rules->no_new_findings},
                                             {"healthy", .flag = &rules->healthy},
                                             {"waive", .list = &rules->waivers},
                                             {"allow-incomplete", .flag = &rules->allow_incomplete},
                                             {"allow-mismatch", .flag = &rules->allow_mismatch},
                                             {0}};
    char **operands = command_parse(&check_command, argc, argv, options, OPERANDS_MIXED);
    check_operand_count(&check_command, operands, 1);
    request->run = operands[0] ? operands[0] : "latest";
    request->format = parse_format(&check_command, format);
    rules->by = check_measure(&check_command, basis, dtype);
    rules->min_coverage = parse_floor("min-coverage", min_coverage);
    rules->min_tensor_core = parse_floor("min-tensor-core", min_tensor_core);
    rules->max_drop = parse_percent("max-drop", max_drop);
    rules->baseline_is_file = request->baseline && access(request->baseline, F_OK) == 0;

    check_patterns(&rules->keep_fp32, "--keep-fp32 needs a pattern, such as '*softmax*'");
    check_patterns(&rules->waivers, "--waive needs a pattern: REASON, MODULE or REASON:MODULE");
    if (rules->waivers.count && !rules->no_new_findings && !rules->healthy && !request->baseline)
        command_usage_error(&check_command,
                            "--waive needs --no-new-findings, --healthy or --baseline");
    if (max_drop && !request->baseline)
        command_usage_error(&check_command, "--max-drop needs --baseline RUN");
    if (!request->baseline && !min_coverage && !min_tensor_core && !rules->keep_fp32.count &&
        !rules->no_new_findings && !rules->healthy)
        command_usage_error(&check_command,
                            "nothing to check: give --baseline, --min-coverage, "
                            "--keep-fp32, --no-new-findings, --healthy or --min-tensor-core");
}

static void write_blind_spot(struct buffer *out, const cJSON *spot) {
    buffer_printf(out, "blind spot of the %s, %s: %s", text_or(spot, "in", "?"),
                  text_or(spot, "kind", "?"), text_or(spot, "detail", "?"));
}

/* Without a table, a line for each. CSV has no place for prose, so there they share a cell. */
static void print_blind_spots(const cJSON *spots, enum format format, struct table *table) {
    struct buffer text = {0};
    JSON_EACH(spot, spots) {
        buffer_append_text(&text, text.size ? "; " : "");
        write_blind_spot(&text, spot);
        if (table)
            continue;
        print_paragraph(format, "");
        print_styled(format, LINE_PLAIN, "%s", buffer_text(&text));
        buffer_clear(&text);
    }
    if (table)
        table_add_buffer(table, &text);
    buffer_free(&text);
}

static void print_checks(const cJSON *report, enum format format, bool is_sampled) {
    const cJSON *spots = member(report, "blind_spots");
    /* People find the numbers in the detail. */
    const struct column columns[] = {{"check", false},
                                     {"result", false},
                                     {"detail", false},
                                     {format == FORMAT_CSV ? "value" : NULL, true},
                                     {"limit", true},
                                     {cJSON_GetArraySize(spots) ? "blind_spots" : NULL, false},
                                     {0}};
    struct table table = {.columns = columns, .format = format, .is_sampled = is_sampled};
    JSON_EACH(check, member(report, "checks")) {
        for (const struct column *column = columns; column->title; column++) {
            if (column->is_number)
                table_add_number(&table, number_of(check, column->title), NULL);
            else if (member(check, column->title))
                table_add(&table, text_of(check, column->title));
            else
                print_blind_spots(spots, format, &table);
        }
    }
    table_print(&table);
    print_blind_spots(spots, format, NULL);
}

static void print_report(const cJSON *report, const struct run *run,
                         const struct comparison *comparison, enum format format,
                         enum gate_result result) {
    const struct run *baseline = comparison->runs[RUN_A];
    print_styled(format, LINE_HEADLINE, "%s", text_or(report, "verdict", "?"));
    print_paragraph(format, "");
    print_checks(report, format, run->facts.is_sampled || (baseline && baseline->facts.is_sampled));
    print_paragraph(format, "");
    print_styled(format, LINE_PLAIN, "the run's verdict: %s", run->verdict.text);
    diff_report_print_warnings(member(report, "warnings"), format);
    if (!baseline || format == FORMAT_CSV)
        return;
    print_paragraph(format, "");
    print_styled(format, LINE_PLAIN, "from the baseline %s to this run, %s",
                 label_run(baseline).text, text_or(comparison->json, "verdict", "?"));
    if (result == GATE_FAIL)
        diff_report_print_changes(comparison, format, false);
}

/* Returns an enum gate_result, or an error. */
static int judge_and_print(const struct check_request *request, const struct run *run,
                           const struct run *baseline, struct error *error) {
    cJSON *report = cJSON_CreateObject();
    struct comparison comparison = {0};
    int result = gate_judge(&request->rules, run, baseline, &comparison, report, error);
    if (result >= 0 && request->format != FORMAT_JSON)
        print_report(report, run, &comparison, request->format, result);
    else if (result >= 0 && print_json(report, error))
        result = -ENOMEM;
    comparison_free(&comparison);
    cJSON_Delete(report);
    /* main would give 1 for this, which here means a regression. */
    if (result >= 0 && (fflush(stdout) || ferror(stdout)))
        return fail_errno(error, "cannot write the output");
    return result;
}

/* Replaces a version's newest run with the one before it, if there is one. */
static int step_back(struct link *link, struct run *baseline, struct error *error) {
    const struct wire_query query = {
        "/api/v1/runs",
        {{"model", baseline->facts.model}, {"version", baseline->facts.version}, {"limit", "2"}},
        3};
    struct answer list;
    int result = link_ask(link, &query, deadline_in(LINK_TIMEOUT_MS), &list, error);
    const char *id =
        text_of(member(cJSON_GetArrayItem(member(list.document, "runs"), 1), "run"), "id");
    if (!result && id) {
        run_free(baseline);
        result = link_ask_for_run(link, id, RUN_WITH_RANKS, DEFAULT_MEASURE,
                                  deadline_in(LINK_TIMEOUT_MS), baseline, error);
        say("the judged run is the newest of the baseline's version, so the one before it, %s, "
            "is the baseline",
            label_id(id).text);
    }
    answer_free(&list);
    return result;
}

/* A version is by default the commit, so a run with uncommitted edits becomes the newest run of the
 * very version that it is to be judged against. */
static int load_baseline(struct link *link, const struct check_request *request,
                         const struct run *run, struct run *baseline, struct error *error) {
    const char *selector = request->baseline;
    int result = run_load(link, selector, RUN_WITH_RANKS, DEFAULT_MEASURE, baseline, error);
    bool names_version = strchr(selector, '@') && !request->rules.baseline_is_file;
    if (!result && names_version && strcmp(selector, request->run) != 0 &&
        strcmp(run->facts.id, baseline->facts.id) == 0)
        result = step_back(link, baseline, error);
    /* A report often goes to a file that nobody reads when the check passes. */
    if (!result && gate_is_own_baseline(run, baseline))
        say("warning: " GATE_OWN_BASELINE);
    return result;
}

static int check(int argc, char **argv) {
    struct check_request request = {0};
    parse_request(argc, argv, &request);
    table_set_error_status(GATE_UNKNOWN);
    struct link link = {0};
    struct run run, baseline = {0};
    struct error error;
    int result = run_load(&link, request.run, RUN_WITH_RANKS,
                          (struct measure_by){request.rules.by.basis, -1}, &run, &error);
    if (!result && request.baseline)
        result = load_baseline(&link, &request, &run, &baseline, &error);
    if (!result)
        result = judge_and_print(&request, &run, request.baseline ? &baseline : NULL, &error);
    run_free(&run);
    run_free(&baseline);
    if (result < 0)
        say("%s", error.text);
    return result < 0 ? GATE_UNKNOWN : result;
}

const struct command check_command = {
    .name = "check",
    .summary = "fail a CI job if a run's mixed precision has regressed",
    .help =
        "Usage: ampprof check [RUN] [OPTION]...\n\n"
        "Judges a run, by default the latest. It exits with 0 for a pass, 1 for a regression,\n"
        "and 2 if it cannot tell: on any error, and on missing, incomplete or unlike "
        "data.\n\n" RUN_HELP "\n"
        "Checks; give at least one:\n"
        "  --min-coverage PCT     coverage must be at least PCT percent\n"
        "  --baseline RUN         nothing may be worse than in that run: no less of the work at\n"
        "                         16 bits or fewer, at 8 or fewer, or at 4, and no new finding\n"
        "  --max-drop POINTS      in place of that, each of those shares may fall by so many "
        "points,\n"
        "                         and only a new finding of the kind numerics fails\n"
        "  --healthy              there must be no finding of the kind numerics, such as a NaN "
        "loss\n"
        "  --keep-fp32 PATTERN    the ops and modules that match must not run in low precision. It "
        "is\n"
        "                         a glob, such as '*softmax*' or 'layers.*.router'; repeat it for "
        "more.\n"
        "  --no-new-findings      there must be no finding that the baseline lacks; without one, "
        "none\n"
        "  --min-tensor-core PCT  at least PCT percent of GPU time must use the Tensor Cores\n\n"
        "Options:\n"
        "  --waive PATTERN        let findings pass by REASON, MODULE or REASON:MODULE; "
        "repeatable\n"
        "  --allow-incomplete     judge only what was seen, where more could change the answer\n"
        "  --allow-mismatch       accept a baseline from another device or "
        "framework\n" FORMAT_HELP MEASURE_HELP "\n"
        "Examples:\n"
        "  ampprof check --baseline baseline.json --max-drop 1 --keep-fp32 '*softmax*'\n"
        "  ampprof check --no-new-findings --waive autocast-disabled:lm_head --keep-fp32 lm_head\n",
    .run = check,
};
