/* bare_upsert FILE: the yardstick of ingest.py. For each line of input it upserts 300 rows of each
 * of 1,000 sources, and answers with the number of rows. The keys are integers and nothing else is
 * done; the settings are the daemon's, and a commit is about as large as one of the daemon's. */
#include <stdio.h>

#include <sqlite3.h>

enum { SOURCES = 1000, ROWS = 300, SOURCES_PER_COMMIT = 25 };

static int upsert_source(sqlite3_stmt *upsert, int source, sqlite3_int64 round) {
    for (int row = 1; row <= ROWS; row++) {
        sqlite3_bind_int(upsert, 1, source);
        sqlite3_bind_int(upsert, 2, row);
        sqlite3_bind_int64(upsert, 3, round * row);
        sqlite3_bind_double(upsert, 4, (double)(round * row << 20));
        sqlite3_bind_double(upsert, 5, (double)(round * row << 10));
        sqlite3_step(upsert);
        if (sqlite3_reset(upsert))
            return -1;
    }
    return 0;
}

static int upsert_all(sqlite3 *db, sqlite3_stmt *upsert, sqlite3_int64 round) {
    for (int source = 1; source <= SOURCES; source++)
        if ((sqlite3_get_autocommit(db) && sqlite3_exec(db, "BEGIN", NULL, NULL, NULL)) ||
            upsert_source(upsert, source, round) ||
            (source % SOURCES_PER_COMMIT == 0 && sqlite3_exec(db, "COMMIT", NULL, NULL, NULL)))
            return -1;
    return 0;
}

int main(int argc, char **argv) {
    sqlite3 *db = NULL;
    sqlite3_stmt *upsert = NULL;
    int failed =
        argc != 2 || sqlite3_open(argv[1], &db) ||
        sqlite3_exec(db,
                     "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                     "CREATE TABLE counts (source INTEGER, series INTEGER, calls INTEGER,"
                     " flops REAL, bytes REAL, PRIMARY KEY (source, series)) STRICT, WITHOUT ROWID",
                     NULL, NULL, NULL) ||
        sqlite3_prepare_v2(
            db,
            "INSERT INTO counts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
            " calls = excluded.calls, flops = excluded.flops, bytes = excluded.bytes",
            -1, &upsert, NULL);
    char line[16];
    for (int round = 1; !failed && fgets(line, sizeof line, stdin); round++) {
        failed = upsert_all(db, upsert, round);
        if (!failed)
            printf("%d\n", SOURCES * ROWS);
        fflush(stdout);
    }
    if (failed)
        fprintf(stderr, "bare_upsert: %s\n", sqlite3_errmsg(db));
    sqlite3_finalize(upsert);
    sqlite3_close(db);
    return failed != 0;
}
