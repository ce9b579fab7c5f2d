#include "daemon/db/stored_marks.h"

#include <string.h>
#include <sys/param.h>

static void unpack(struct db *db, sqlite3_stmt *row, struct buffer *slots) {
    buffer_clear(slots);
    while (db_next(db, row)) {
        const void *bytes = sqlite3_column_blob(row, 0);
        const size_t count = (size_t)sqlite3_column_bytes(row, 0) / sizeof(struct step_mark);
        if (count)
            buffer_append(slots, bytes,
                          (count < MARK_SLOTS ? count : MARK_SLOTS) * sizeof(struct step_mark));
    }
    db_check_memory(db, slots);
}

void stored_marks_load(struct db *db, int64_t source, struct buffer *slots) {
    unpack(db, db_query(db, "SELECT marks FROM packed_marks WHERE source = ?", "i", source), slots);
}

void stored_marks_load_landmarks(struct db *db, int64_t source, struct buffer *slots) {
    unpack(db, db_query(db, "SELECT landmarks FROM sources WHERE key = ?", "i", source), slots);
}

static void save_landmarks(struct db *db, int64_t source, const struct buffer *slots) {
    SCOPED(buffer) landmarks = {0};
    uint64_t last_step = 0;
    BUFFER_EACH(const struct step_mark, mark, *slots)
        last_step = MAX(last_step, mark->numbers[MARK_STEP]);
    BUFFER_EACH(const struct step_mark, mark, *slots) {
        const uint64_t step = mark->numbers[MARK_STEP];
        const union mark_dtypes dtypes = {mark->numbers[MARK_DTYPES]};
        if (step && (step == 1 || step == last_step || dtypes.from != dtypes.to))
            buffer_append(&landmarks, mark, sizeof *mark);
    }
    db_check_memory(db, &landmarks);
    db_run(db, "UPDATE sources SET landmarks = ? WHERE key = ?", "bi", &landmarks, source);
}

void stored_marks_update(struct db *db, int64_t source, const struct wire_report *report) {
    if (!report->mark_count)
        return;
    SCOPED(buffer) slots = {0};
    stored_marks_load(db, source, &slots);
    for (const struct wire_mark *each = report->marks; each < report->marks + report->mark_count;
         each++) {
        while (!slots.failed && slots.size <= each->slot * sizeof each->mark)
            buffer_append(&slots, &(struct step_mark){{0}}, sizeof each->mark);
        if (!slots.failed)
            memcpy(slots.data + each->slot * sizeof each->mark, &each->mark, sizeof each->mark);
    }
    db_check_memory(db, &slots);
    db_run(
        db,
        "INSERT INTO packed_marks VALUES (?, ?) ON CONFLICT DO UPDATE SET marks = excluded.marks",
        "ib", source, &slots);
    save_landmarks(db, source, &slots);
}
