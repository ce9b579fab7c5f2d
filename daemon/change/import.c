/* Stores a run's whole document, so that run_document_write gives it back. */
#include <string.h>

#include "common/clock.h"
#include "common/document/read.h"
#include "common/notes.h"
#include "common/time_text.h"
#include "daemon/change/change.h"
#include "daemon/rollup.h"
#include "daemon/run_document.h"
#include "daemon/series.h"
#include "daemon/source_counts.h"

/* Whose counts rows are: a run's or a rank's. */
struct owner {
    struct db *db;
    int64_t key;
    struct count_set *rank_counts; /* NULL for a run */
};

/* These two give -1 for null, as db_query takes it. */
static int64_t flag_of(const cJSON *object, const char *key) {
    return cJSON_IsBool(member(object, key)) ? cJSON_IsTrue(member(object, key)) : -1;
}

static int64_t time_of(const cJSON *object, const char *key) {
    struct time_span span;
    return time_text_parse(text_or(object, key, ""), &span) ? -1 : span.first_ms;
}

/* Every run needs a place in the order. */
static int64_t start_of(const cJSON *run) {
    int64_t ms = time_of(run, text_of(run, "started") ? "started" : "ended");
    return ms < 0 ? wall_ms() : ms;
}

/* A document may list one kind of work in several rows. */
static void add_counts(struct owner owner, const struct series *series, struct counts counts) {
    int64_t key = series_key(owner.db, series);
    if (owner.rank_counts)
        source_counts_add(owner.db, owner.rank_counts, (struct count_entry){key, counts});
    else
        db_run(owner.db,
               "INSERT INTO run_counts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
               " calls = calls + excluded.calls, flops = flops + excluded.flops,"
               " bytes = bytes + excluded.bytes, gpu_ns = gpu_ns + excluded.gpu_ns",
               "iinddn", owner.key, key, counts.calls, counts.flops, counts.bytes, counts.gpu_ns);
}

static void add_rows(struct owner owner, enum row_kind kind, const cJSON *rows) {
    const cJSON *row;
    cJSON_ArrayForEach(row, rows) {
        const struct series series = {
            .kind = row_kind_names[kind],
            .op = text_of(row, "op"),
            .op_class = text_of(row, "class"),
            .dtype = text_of(row, kind == ROW_CAST ? "from" : "dtype"),
            .to_dtype = text_of(row, "to"),
            .phase = text_of(row, "phase"),
            .device = text_of(row, "device"),
        };
        add_counts(owner, &series,
                   (struct counts){json_count(row, "calls"), number_of(row, "flops"),
                                   number_of(row, "bytes"), 0});
    }
}

/* A document's kernels name no device, and a trend can ask for one. */
static const char *accelerator_of(const cJSON *document) {
    const cJSON *op;
    cJSON_ArrayForEach(op, member(document, "ops"))
        if (strcmp(text_or(op, "device", "cpu"), "cpu") != 0)
            return text_of(op, "device");
    return "cuda";
}

static void add_gpu(struct owner run, const cJSON *gpu, const char *device) {
    db_run(run.db,
           "UPDATE runs SET has_gpu = 1, gpu_traced_share = ?, gpu_estimated = ?,"
           " gpu_dropped = ?, gpu_untimed = ? WHERE key = ?",
           "dnnni", number_of(gpu, "traced_share"), flag_of(gpu, "estimated"),
           json_count(gpu, "dropped"), json_count(gpu, "untimed"), run.key);
    const cJSON *row;
    cJSON_ArrayForEach(row, member(gpu, "rows")) {
        const struct series series = {
            .kind = SERIES_KERNEL,
            .op = text_of(row, "op"),
            .op_class = text_of(row, "class"),
            .dtype = text_or(row, "dtype", dtype_names[DTYPE_OTHER]),
            .to_dtype = text_of(row, "kernel_dtype"),
            .phase = text_of(row, "phase"),
            .device = device,
            .kernel = text_of(row, "kernel"),
            .family = text_of(row, "family"),
            .tensor_core = text_of(row, "tensor_core"),
        };
        add_counts(run, &series,
                   (struct counts){.calls = json_count(row, "kernels"),
                                   .gpu_ns = json_count(row, "time_ns")});
    }
}

static void add_ranks(struct db *db, int64_t run, const cJSON *ranks) {
    const cJSON *rank;
    cJSON_ArrayForEach(rank, ranks) {
        /* No process has an id with a slash. */
        int64_t source = db_run(
            db,
            "INSERT INTO sources (id, run, role, state, host, pid, rank, started_ms)"
            " VALUES (?1 || '/' || ?3, ?1, 'imported', 'exited', ?2, 0, ?3, 0) RETURNING key",
            "itn", run, text_of(rank, "host"), json_count(rank, "rank"));
        struct count_set counts = {0};
        add_rows((struct owner){db, source, &counts}, ROW_OP, member(rank, "ops"));
        source_counts_save(db, source, &counts);
        count_set_free(&counts);
    }
}

/* These come from sites, which a document does not have. */
static void keep_diagnosis(struct db *db, int64_t run, const cJSON *document) {
    static const char *const names[] = {"reasons", "by_module", "findings", "findings_omitted"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const cJSON *value = member(document, names[i]);
        if (!cJSON_GetArraySize(value) && json_count(document, names[i]) <= 0)
            continue;
        char *json = cJSON_PrintUnformatted(value);
        db_run(db, "INSERT INTO imported_members VALUES (?, ?, ?)", "itt", run, names[i], json);
        cJSON_free(json);
    }
}

static int64_t add_run(struct db *db, const cJSON *run) {
    const cJSON *git = member(run, "git"), *amp = member(run, "amp"), *tag;
    int64_t key = db_run(
        db,
        "INSERT INTO runs (imported, id, kind, model, version, name, command, host, git_commit,"
        " git_branch, git_dirty, status, exit_code, exit_signal, started_ms, ended_ms, steps,"
        " processes, ranks, framework, framework_version, amp_dtype, amp_level, gpu_note, sampled,"
        " complete, world_size, overhead) VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
        "?,"
        " ?, ?, ?, ?, ?, ?, ?, ? > 0, ? > 0, ?, ?) RETURNING key",
        "tttttttttntnnnnnnntttttiind", text_of(run, "id"), text_of(run, "kind"),
        text_of(run, "model"), text_of(run, "version"), text_of(run, "name"),
        text_of(run, "command"), text_of(run, "host"), text_of(git, "commit"),
        text_of(git, "branch"), flag_of(git, "dirty"), text_of(run, "status"),
        json_count(run, "exit_code"), json_count(run, "signal"), start_of(run),
        time_of(run, "ended"), json_count(run, "steps"), json_count(run, "processes"),
        json_count(run, "ranks"), text_of(run, "framework"), text_of(run, "framework_version"),
        text_of(amp, "dtype"), text_of(amp, "level"), text_of(run, "gpu_note"),
        flag_of(run, "sampled"), flag_of(run, "complete"), json_count(run, "world_size"),
        number_of(run, "overhead"));
    cJSON_ArrayForEach(tag, member(run, "tags"))
        db_run(db, "INSERT OR REPLACE INTO tags VALUES (?, ?, ?)", "itt", key, tag->string,
               tag->valuestring);
    return key;
}

static int64_t add_document(struct db *db, const cJSON *document) {
    const struct owner run = {db, add_run(db, member(document, "run")), NULL};
    add_rows(run, ROW_OP, member(document, "ops"));
    add_rows(run, ROW_CAST, member(document, "casts"));
    add_rows(run, ROW_NATIVE, member(document, "native_ops"));
    add_ranks(db, run.key, member(document, "by_rank"));
    if (cJSON_IsObject(member(document, "gpu")))
        add_gpu(run, member(document, "gpu"), accelerator_of(document));
    keep_diagnosis(db, run.key, document);
    const cJSON *spot;
    cJSON_ArrayForEach(spot, member(document, "blind_spots"))
        rollup_add_blind_spot(db, run.key, text_of(spot, "kind"), text_of(spot, "detail"));
    /* Its job will never report here. */
    if (db_run(db,
               "UPDATE runs SET status = 'lost', complete = 0 WHERE key = ? AND status = 'running'"
               " RETURNING 1",
               "i", run.key) > 0)
        rollup_add_blind_spot(
            db, run.key, BLIND_SNAPSHOT,
            "the run was exported while it was running, so its later work is missing");
    rollup_totals(db, run.key);
    return run.key;
}

/* An export from after the run's end replaces one from before it. */
static void remove_snapshot(struct db *db, const cJSON *document) {
    const cJSON *run = member(document, "run");
    bool is_running = strcmp(text_or(run, "status", ""), "running") == 0;
    const cJSON *spot;
    cJSON_ArrayForEach(spot, member(document, "blind_spots"))
        is_running |= strcmp(text_or(spot, "kind", ""), BLIND_SNAPSHOT) == 0;
    if (!is_running)
        db_run(db,
               "DELETE FROM runs WHERE id = ? AND imported AND EXISTS"
               " (SELECT 1 FROM blind_spots WHERE run = runs.key AND kind = '" BLIND_SNAPSHOT "')",
               "t", text_of(run, "id"));
}

static void forget_fact(cJSON *a, cJSON *b, const char *name) {
    cJSON_DeleteItemFromObjectCaseSensitive(cJSON_GetObjectItemCaseSensitive(a, "run"), name);
    cJSON_DeleteItemFromObjectCaseSensitive(cJSON_GetObjectItemCaseSensitive(b, "run"), name);
}

/* How the stored run differs from `document`: "content", "labels" or NULL. Both are compared as
 * they would be read back, so that the order of rows and the spelling of numbers do not matter. */
static const char *find_difference(const struct api_call *call, int64_t run,
                                   const cJSON *document) {
    cJSON *stored = cJSON_CreateObject(), *offered = cJSON_CreateObject();
    run_document_write(call, run, RUN_WHOLE, stored);
    db_run(call->db, "SAVEPOINT trial", "");
    db_run(call->db, "DELETE FROM runs WHERE key = ?", "i", run);
    run_document_write(call, add_document(call->db, document), RUN_WHOLE, offered);
    db_run(call->db, "ROLLBACK TO trial", "");
    db_run(call->db, "RELEASE trial", "");
    /* Without one of its own, each took the time of its import. */
    if (!text_of(member(document, "run"), "started"))
        forget_fact(stored, offered, "started");
    const char *difference = cJSON_Compare(stored, offered, true) ? NULL : "labels";
    static const char *const labels[] = {"model", "version", "name", "tags"};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        forget_fact(stored, offered, labels[i]);
    if (difference && !cJSON_Compare(stored, offered, true))
        difference = "content";
    cJSON_Delete(stored);
    cJSON_Delete(offered);
    return difference;
}

int change_import(const struct api_call *call, const cJSON *request, cJSON *answer,
                  struct error *error) {
    (void)error;
    const char *id = text_of(member(request, "run"), "id");
    remove_snapshot(call->db, request);
    int64_t stored = db_run(call->db, "SELECT run FROM run_ids WHERE id = ?", "t", id);
    json_add_text(answer, "id", id);
    json_add_flag(answer, "added", stored < 0);
    json_add_text(answer, "differs", stored < 0 ? NULL : find_difference(call, stored, request));
    if (stored < 0)
        add_document(call->db, request);
    return 0;
}
