/* Stores each source's marks (common/model/step_marks.h) as one value, slot by slot. SQLite then
 * writes only the pages that a report changes. Errors stick to `db`. */
#ifndef DAEMON_DB_STORED_MARKS_H
#define DAEMON_DB_STORED_MARKS_H

#include "common/format/wire.h"
#include "daemon/db/db.h"

/* Replaces the content of `slots` with a struct step_mark for each. Some may be free. */
void stored_marks_load(struct db *db, int64_t source, struct buffer *slots);

/* The same for only its landmarks: the marks of its first step, its last, and its changes of
 * precision. They tell where a timeline's points lie, for a small part of the reading. */
void stored_marks_load_landmarks(struct db *db, int64_t source, struct buffer *slots);

/* Overwrites the slots that the report names, so it must be the source's latest. */
void stored_marks_update(struct db *db, int64_t source, const struct wire_report *report);

#endif
