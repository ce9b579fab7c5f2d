/* The journal, and its way onto the wire. */
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/format/journal_file.h"
#include "common/format/journal_report.h"
#include "common/model/notes.h"

static char folder[PATH_MAX];
static struct journal journal;
static struct buffer message;

static int create(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/ampprof-test-XXXXXX");
    return mkdtemp(folder) ? journal_create(&journal, folder, ROLE_PROCESS, "run") : -1;
}

static int destroy(void **state) {
    (void)state;
    journal_delete_file(&journal);
    journal_close(&journal);
    buffer_free(&message);
    return rmdir(folder);
}

static struct journal_row *row_named(const char *name) {
    return journal_row(&journal,
                       &(struct row_key){name, "", "cpu", ROW_OP, CLASS_MATMUL, DTYPE_BF16, 0, 0});
}

static void add(const char *name, wide_count flops) {
    journal_row_add(row_named(name), 1, &(struct work){.flops = flops, .bytes = 1});
}

enum { THREADS = 4, ADDS = 50000 };

static void *add_often(void *row) {
    for (int i = 0; i < ADDS; i++)
        journal_row_add(row, 1, &(struct work){.flops = UINT64_MAX, .bytes = 3});
    return NULL;
}

UNIT_TEST(threads_add_exactly_with_a_carry_each_time) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_often, row_named("mm")), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    struct row row;
    journal_read_row(&journal, 0, &row);
    assert_int_equal(row.calls, THREADS * ADDS);
    assert_true(row.work.flops == (wide_count)UINT64_MAX * THREADS * ADDS);
    assert_true(row.work.bytes == (wide_count)3 * THREADS * ADDS);
}

UNIT_TEST(the_lock_shows_whether_the_writer_lives) {
    char path[PATH_MAX];
    memcpy(path, journal.path, sizeof path);
    int fd = open(path, O_RDONLY);
    assert_int_equal(flock(fd, LOCK_EX | LOCK_NB), -1);
    add("mm", 7);
    journal_close(&journal);
    assert_int_equal(flock(fd, LOCK_EX | LOCK_NB), 0);
    assert_int_equal(journal_load(&journal, fd, NULL), 0);
    assert_true(journal.header->row_count == 1);
    struct row row;
    journal_read_row(&journal, 0, &row);
    assert_true(row.calls == 1 && row.work.flops == 7);
    close(fd);
    unlink(path);
}

UNIT_TEST(without_a_folder_it_is_in_memory_and_says_why) {
    struct journal other;
    assert_int_equal(journal_create(&other, "/dev/null/x", ROLE_PROCESS, "run"), 0);
    assert_string_equal(journal_find_note(&other, NOTE_UNJOURNALED),
                        "cannot keep a journal in /dev/null/x: Not a directory");
    journal_close(&other);
}

UNIT_TEST(long_names_leave_room_for_notes_and_the_report_fits) {
    char name[ROW_NAME_MAX + 1];
    int rows = 0;
    for (; snprintf(name, sizeof name, "%0255d", rows) && row_named(name); rows++)
        add(name, 1);
    assert_in_range(rows, 800, 900);
    assert_int_equal(journal_note(&journal, NOTE_RANK, "3"), 0);
    report_encode(&message, &journal, 1, NULL);
    assert_false(message.failed);
}

UNIT_TEST(notes_are_bounded_and_repeats_are_free) {
    for (int i = 0; i < 2 * JOURNAL_NOTES; i++)
        assert_int_equal(journal_note(&journal, "key", "same"), 0);
    for (int i = 0; i < JOURNAL_NOTES; i++)
        journal_note(&journal, "key", i % 2 ? "odd" : "even");
    assert_int_equal(journal_note(&journal, "key", "new"), -ENOSPC);
    assert_int_equal(journal.header->note_count, JOURNAL_NOTES);
}

UNIT_TEST(a_cursor_sends_only_what_changed) {
    static struct report_cursor cursor;
    const wide_count huge = (wide_count)1 << 100 | 5;
    add("first", 1);
    add("second", 1);
    assert_true(report_encode(&message, &journal, 1, &cursor));
    assert_false(report_encode(&message, &journal, 2, &cursor));
    add("second", huge - 1);
    assert_true(report_encode(&message, &journal, 2, &cursor));

    struct wire_report report;
    assert_int_equal(wire_decode_report(&message, &report, NULL), 0);
    assert_string_equal(report.source.run_id, "run");
    assert_true(report.source.sequence == 2 && report.note_count == 0 && report.row_count == 1);
    assert_string_equal(report.rows[0].key.name, "second");
    assert_true(report.rows[0].calls == 2 && report.rows[0].work.flops == huge);
    wire_report_free(&report);
    journal.header->steps++;
    assert_true(report_encode(&message, &journal, 3, &cursor));
}

/* Each prefix is copied to memory of its exact size, so that ASan sees any read beyond it. */
UNIT_TEST(a_cut_report_decodes_only_at_the_end_of_a_record) {
    add("first", 1);
    add("second", 1);
    report_encode(&message, &journal, 1, NULL);
    size_t accepted = 0;
    for (size_t size = 1; size <= message.size; size++) {
        struct buffer cut = {.data = malloc(size), .size = size};
        memcpy(cut.data, message.data, size);
        struct wire_report report;
        if (wire_decode_report(&cut, &report, NULL) == 0) {
            accepted++;
            wire_report_free(&report);
        }
        free(cut.data);
    }
    assert_int_equal(accepted, 1 + journal.header->note_count + 2);
}

static void use_every_part(void) {
    const struct sampled sampled = {1, 3000, 70};
    add("mm", 5000);
    journal_row_add(row_named("sparse"), 9, &(struct work){.unknown = UNKNOWN_FLOPS});
    struct journal_kernel *kernel = journal_kernel(&journal, &(struct journal_kernel){0}, "k", "f");
    journal_add(&journal, &kernel->kernels, 4);
    journal_add(&journal, &kernel->time_ns, 4000);
    const struct journal_site_key key = {.module = journal_add_site_text(&journal, "head")};
    journal_site_add(&journal, journal_add_site(&journal, &key), SAMPLE_TYPICAL, sampled);
    journal_set(&journal, &journal.site_facts->numbers[SITE_FIRST_STEP], 3);
    journal_add(&journal, &journal.row_times[1].calls, 2);
    journal_add(&journal, &journal.row_times[1].time_ns, 900);
    journal_write_mark(&journal, 0, &(struct step_mark){{12, 1700000000000, 345}});
    journal_add(&journal, &journal.header->steps, 12);
    journal_set(&journal, &journal.header->updated_ms, 1700000000000); /* the same on each run */
}

/* Whether the file is refused. If it is not, it must say what the writer knows. */
static bool is_refused(int fd) {
    struct buffer read = {0};
    int result = report_from_file(&read, fd, WRITER_MAY_LIVE, NULL);
    if (!result) {
        assert_int_equal(read.size, message.size);
        assert_memory_equal(read.data, message.data, message.size);
    }
    buffer_free(&read);
    return result == -EBADMSG;
}

/* Each bit alone, and then the byte and the word at that place set to zeros and to ones. */
static size_t damage_in_turn(int fd, const void *own_start, size_t size) {
    char *bytes = journal.mirror + ((const char *)own_start - (char *)journal.header);
    size_t refused = 0;
    for (char *at = bytes; at < bytes + size; at++) {
        char whole[8];
        memcpy(whole, at, sizeof whole);
        for (int damage = 0; damage < 12; damage++) {
            if (damage < 8)
                *at = (char)(*at ^ 1 << damage);
            else
                memset(at, damage % 2 ? 0xFF : 0, damage < 10 ? 1 : sizeof whole);
            refused += is_refused(fd);
            memcpy(at, whole, sizeof whole);
        }
    }
    return refused;
}

UNIT_TEST(no_damage_is_read_as_another_report) {
    use_every_part();
    report_encode(&message, &journal, 0, NULL);
    int fd = open(journal.path, O_RDONLY);
    assert_false(is_refused(fd));
    assert_true(damage_in_turn(fd, journal.header, sizeof *journal.header) > 0);
    for (enum journal_part part = 0; part < PART_COUNT; part++) {
        const struct journal_extent extent = journal_extent(&journal, part);
        assert_true(damage_in_turn(fd, extent.start, *extent.used * extent.entry_size) > 0);
    }
    close(fd);
}

UNIT_TEST(counts_go_on_from_the_last_reading_when_the_file_is_overwritten) {
    struct row row;
    add("mm", 10);
    journal_read_row(&journal, 0, &row);
    assert_null(journal_why_unkept(&journal));
    memset(journal.mirror, 0x5A, journal.size);
    add("mm", 200);
    journal_read_row(&journal, 0, &row);
    assert_true(row.calls == 1 && row.work.flops == 10);
    assert_non_null(journal_why_unkept(&journal));

    add("mm", 3000);
    add("bmm", 7);
    journal_read_row(&journal, 0, &row);
    assert_true(row.calls == 2 && row.work.flops == 3010);
    journal_read_row(&journal, 1, &row);
    assert_string_equal(row.key.name, "bmm");
    assert_true(row.calls == 1 && row.work.flops == 7);
}

#define WITH_JOURNAL(test) cmocka_unit_test_setup_teardown(test, create, destroy)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_JOURNAL(threads_add_exactly_with_a_carry_each_time),
        WITH_JOURNAL(the_lock_shows_whether_the_writer_lives),
        WITH_JOURNAL(without_a_folder_it_is_in_memory_and_says_why),
        WITH_JOURNAL(long_names_leave_room_for_notes_and_the_report_fits),
        WITH_JOURNAL(notes_are_bounded_and_repeats_are_free),
        WITH_JOURNAL(a_cursor_sends_only_what_changed),
        WITH_JOURNAL(a_cut_report_decodes_only_at_the_end_of_a_record),
        WITH_JOURNAL(no_damage_is_read_as_another_report),
        WITH_JOURNAL(counts_go_on_from_the_last_reading_when_the_file_is_overwritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
