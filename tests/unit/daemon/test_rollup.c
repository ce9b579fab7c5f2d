/* How several sources make one run. */
#include "tests/unit/unit.h"

#include <errno.h>

#include "common/model/notes.h"
#include "daemon/store/store.h"

static struct store store;

static int open_store(void **state) {
    (void)state;
    store = (struct store){0};
    return db_open(&store.db, ":memory:", DB_WRITE, NULL);
}

static int close_store(void **state) {
    (void)state;
    store_close(&store);
    return 0;
}

struct given {
    struct wire_source source;
    struct wire_pair notes[3];
    const struct row *row;
    enum report_origin origin;
};

static int submit(struct given given) {
    struct buffer message = {0};
    given.source.run_id = "run";
    given.source.sequence += !given.source.sequence;
    wire_begin_report(&message, &given.source);
    for (size_t i = 0; i < COUNT_OF(given.notes) && given.notes[i].key; i++)
        wire_add_note(&message, given.notes[i]);
    if (given.row)
        wire_add_row(&message, given.row);
    store_begin(&store);
    int result = store_report(&store, &message, given.origin, NULL);
    assert_int_equal(store_commit(&store, NULL), 0);
    buffer_free(&message);
    return result;
}

static void expect(const char *sql, const char *value) {
    sqlite3_stmt *row = db_query(&store.db, sql, "");
    assert_true(db_next(&store.db, row));
    assert_string_equal(db_text(row, 0) ? db_text(row, 0) : "null", value);
    sqlite3_reset(row);
}

static void process(const char *id, const char *rank, int64_t from, int64_t to, uint64_t steps) {
    assert_int_equal(
        submit((struct given){
            .source = {.source_id = id, .started_ms = from, .updated_ms = to, .steps = steps},
            .notes = {{NOTE_RANK, rank}}}),
        0);
}

static void launch(const char *id, const char *rank, int64_t started, const char *exit_code,
                   const char *signal) {
    assert_int_equal(submit((struct given){.source = {.source_id = id,
                                                      .role = ROLE_LAUNCH,
                                                      .state = STATE_EXITED,
                                                      .started_ms = started},
                                           .notes = {{NOTE_RANK, rank},
                                                     {NOTE_EXIT_CODE, exit_code},
                                                     {signal ? NOTE_EXIT_SIGNAL : NULL, signal}}}),
                     0);
}

UNIT_TEST(steps_add_up_over_restarts_only) {
    process("worker", "0", 1, 900, 0);
    expect("SELECT steps FROM runs", "null");
    process("first", "0", 10, 20, 5);
    process("beside", "0", 15, 25, 4);
    process("other-rank", "1", 100, 200, 6);
    expect("SELECT steps FROM runs", "6");
    process("restart", "0", 30, 40, 3);
    expect("SELECT steps FROM runs", "8");
}

UNIT_TEST(the_first_failure_names_the_status_until_its_rank_restarts) {
    const char *const outcome = "SELECT status || ' ' || exit_code FROM runs";
    launch("a", "0", 10, "143", "15");
    expect(outcome, "killed 143");
    launch("b", "1", 10, "3", NULL);
    expect(outcome, "failed 3");
    launch("c", "0", 20, "0", NULL);
    launch("d", "1", 20, "0", NULL);
    expect(outcome, "finished 0");
}

static struct row matmuls(enum dtype dtype, uint64_t calls) {
    return (struct row){
        {"mm", "", "cpu", ROW_OP, CLASS_MATMUL, dtype, 0, 0}, calls, {calls, 0, 0}, 0};
}

UNIT_TEST(a_journal_older_than_the_last_report_ends_its_source_and_lowers_nothing) {
    const struct row newer = matmuls(DTYPE_BF16, 9), older = matmuls(DTYPE_BF16, 4);
    submit((struct given){.source = {.source_id = "a", .sequence = 7}, .row = &newer});
    const struct given replay = {
        .source = {.source_id = "a", .sequence = 3}, .row = &older, .origin = FROM_JOURNAL};
    assert_int_equal(submit(replay), 0);
    expect("SELECT state || ' ' || calls FROM sources, run_counts", "snapshot 9");
    assert_int_equal(submit(replay), -EALREADY);
}

UNIT_TEST(a_deleted_run_is_not_brought_back_by_its_sources) {
    const struct row row = matmuls(DTYPE_BF16, 1);
    submit((struct given){.source = {.source_id = "a"}, .row = &row});
    db_run(&store.db, "DELETE FROM runs", "");
    assert_int_equal(submit((struct given){.source = {.source_id = "a", .sequence = 2}}),
                     -EALREADY);
    expect("SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM run_counts)", "0");
}

UNIT_TEST(the_autocast_dtype_is_the_one_that_did_most_work) {
    const struct row little = matmuls(DTYPE_BF16, 1), much = matmuls(DTYPE_FP16, 2);
    submit((struct given){{.source_id = "a"}, {{NOTE_AUTOCAST_PREFIX "bf16", "1"}}, &little, 0});
    expect("SELECT amp_dtype FROM runs", "bf16");
    submit((struct given){{.source_id = "b"}, {{NOTE_AUTOCAST_PREFIX "fp16", "1"}}, &much, 0});
    expect("SELECT amp_dtype FROM runs", "fp16");
}

static void measure(const char *id, const char *rank, uint64_t overhead_ns, uint64_t measured_ns) {
    submit((struct given){
        .source = {.source_id = id, .overhead_ns = overhead_ns, .measured_ns = measured_ns},
        .notes = {{NOTE_RANK, rank}}});
}

UNIT_TEST(the_overhead_is_that_of_the_worst_ranks_longest_process) {
    measure("unmeasured", "0", 0, 0);
    expect("SELECT overhead FROM runs", "null");
    measure("trainer", "0", 10, 1000);
    measure("worker", "0", 5, 10);
    expect("SELECT overhead || ' ' || sampled FROM runs", "0.01 0");
    measure("other-rank", "1", 10, 500);
    submit((struct given){.source = {.source_id = "thrifty"}, .notes = {{NOTE_SAMPLED, "1"}}});
    expect("SELECT overhead || ' ' || sampled FROM runs", "0.02 1");
}

static void estimate(uint64_t time, uint64_t overhead_ns, uint64_t measured_ns,
                     enum report_origin origin) {
    submit((struct given){.source = {.source_id = "trainer",
                                     .sequence = time,
                                     .updated_ms = (int64_t)time,
                                     .overhead_ns = overhead_ns,
                                     .measured_ns = measured_ns},
                          .origin = origin});
}

UNIT_TEST(the_steady_overhead_replaces_that_of_start_up) {
    estimate(1, 200, 1000, FROM_SOURCE);
    estimate(2, 5, 500, FROM_SOURCE);
    expect("SELECT overhead FROM runs", "0.01");
    estimate(1, 200, 1000, FROM_JOURNAL);
    expect("SELECT overhead FROM runs", "0.01");
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, open_store, close_store)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_STORE(steps_add_up_over_restarts_only),
        WITH_STORE(the_first_failure_names_the_status_until_its_rank_restarts),
        WITH_STORE(a_journal_older_than_the_last_report_ends_its_source_and_lowers_nothing),
        WITH_STORE(a_deleted_run_is_not_brought_back_by_its_sources),
        WITH_STORE(the_autocast_dtype_is_the_one_that_did_most_work),
        WITH_STORE(the_overhead_is_that_of_the_worst_ranks_longest_process),
        WITH_STORE(the_steady_overhead_replaces_that_of_start_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
