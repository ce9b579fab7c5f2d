#include "daemon/db/stored_marks.h"

#include <string.h>

void stored_marks_load(struct db *db, int64_t source, struct buffer *slots) {
    buffer_clear(slots);
    sqlite3_stmt *row =
        db_query(db, "SELECT marks FROM packed_marks WHERE source = ?", "i", source);
    while (db_next(db, row)) {
        const void *bytes = sqlite3_column_blob(row, 0);
        const size_t count = (size_t)sqlite3_column_bytes(row, 0) / sizeof(struct step_mark);
        if (count)
            buffer_append(slots, bytes,
                          (count < MARK_SLOTS ? count : MARK_SLOTS) * sizeof(struct step_mark));
    }
    db_check_memory(db, slots);
}

void stored_marks_update(struct db *db, int64_t source, const struct wire_report *report) {
    if (!report->mark_count ||
        db_run(db, "SELECT sequence < ? OR updated_ms <= ? FROM sources WHERE key = ?", "iii",
               (int64_t)report->source.sequence, report->source.updated_ms, source) <= 0)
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
}
