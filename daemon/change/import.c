/* Stores a run from its document, in such a way that stored_run_load gives all of it back. */
#include <string.h>

#include "common/base/clock.h"
#include "common/json/read.h"
#include "common/model/notes.h"
#include "daemon/change/change.h"
#include "daemon/db/db_fields.h"
#include "daemon/db/series.h"
#include "daemon/db/stored_counts.h"
#include "daemon/query/stored_run.h"
#include "daemon/store/rollup.h"

/* Whose counts rows are: a run's or a rank's. */
struct owner {
    struct db *db;
    int64_t key;
    struct count_set *rank_counts; /* NULL for a run */
    const char *context; /* of its ops; a document tells only whether the run was compiled */
};

/* A document may list one kind of work in several rows. */
static void add_counts(struct owner owner, const struct series *series, struct counts counts) {
    int64_t key = series_key(owner.db, series);
    if (owner.rank_counts)
        source_counts_add(owner.db, owner.rank_counts, (struct count_entry){key, counts});
    else
        db_run(owner.db,
               "INSERT INTO run_counts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
               " calls = calls + excluded.calls, flops = flops + excluded.flops,"
               " bytes = bytes + excluded.bytes, time_ns = time_ns + excluded.time_ns",
               "iinddn", owner.key, key, counts.calls, counts.flops, counts.bytes, counts.time_ns);
}

static int64_t whole_ns(double time_ns) {
    return time_ns > 0 && time_ns < 0x1p63 ? (int64_t)time_ns : 0;
}

static void add_rows(struct owner owner, enum row_kind kind, op_list rows) {
    bool has_flops = kind == ROW_OP || kind == ROW_GRAPH, has_bytes = kind <= ROW_CAST;
    const char *context = kind == ROW_OP ? owner.context : "";
    FOR_EACH(row, rows) {
        const struct series series = {
            .kind = row_kind_names[kind],
            .op = row->op,
            .context = kind == ROW_OP && op_row_is_unweighed(row) ? row_context_unweighed(context)
                                                                  : context,
            .op_class = kind == ROW_OP ? op_class_names[row->op_class] : NULL,
            .dtype = dtype_names[kind == ROW_GRAPH ? DTYPE_OTHER : row->dtype],
            .to_dtype = kind == ROW_CAST ? dtype_names[row->to_dtype] : NULL,
            .phase = has_flops ? phase_names[row->phase] : NULL,
            .device = row->device,
        };
        add_counts(owner, &series,
                   (struct counts){row->calls, has_flops ? row->flops : (double)NAN,
                                   has_bytes ? row->bytes : (double)NAN,
                                   kind == ROW_OP ? whole_ns(row->time_ns) : 0});
    }
}

/* A run's kernels name no device, and a trend can ask for one. */
static const char *accelerator_of(const struct run *run) {
    FOR_EACH(row, run->ops)
        if (strcmp(row->device, "cpu") != 0)
            return row->device;
    return "cuda";
}

static void add_gpu(struct owner run, const struct run_gpu *gpu, const char *device) {
    db_run(run.db,
           "UPDATE runs SET has_gpu = 1, gpu_traced_share = ?, gpu_estimated = ?,"
           " gpu_dropped = ?, gpu_untimed = ? WHERE key = ?",
           "dnnni", gpu->traced_share, (int64_t)gpu->is_estimated, gpu->dropped, gpu->untimed,
           run.key);
    FOR_EACH(row, gpu->rows) {
        const struct series series = {
            .kind = SERIES_KERNEL,
            .op = row->op,
            .op_class = op_class_names[row->op_class],
            .dtype = dtype_names[row->dtype < 0 ? DTYPE_OTHER : row->dtype],
            .to_dtype = dtype_names[row->kernel_dtype],
            .phase = word_name(phase_names, row->phase),
            .device = device,
            .kernel = row->kernel,
            .family = row->family,
            .tensor_core = tensor_core_names[row->tensor_core],
        };
        add_counts(run, &series, (struct counts){.calls = row->kernels, .time_ns = row->time_ns});
    }
}

static void add_ranks(struct owner run, section_list ranks) {
    struct db *db = run.db;
    FOR_EACH(rank, ranks) {
        /* No process has an id with a slash. */
        int64_t source = db_run(
            db,
            "INSERT INTO sources (id, run, role, state, host, pid, rank, started_ms)"
            " VALUES (?1 || '/' || ?3, ?1, 'imported', 'exited', ?2, 0, ?3, 0) RETURNING key",
            "itn", run.key, rank->name, rank->number);
        SCOPED(count_set) counts = {0};
        add_rows((struct owner){db, source, &counts, run.context}, ROW_OP, rank->ops);
        source_counts_save(db, source, &counts);
    }
}

/* These come from sites and marks, which an imported run does not have. */
static void keep_diagnosis(struct db *db, int64_t key, const struct run *run) {
    static const char *const names[] = {
        "reasons",  "by_module",         "findings", "findings_omitted",
        "timeline", "precision_changes", "memory"};
    struct run diagnosis = *run;
    diagnosis.members = WITH_FINDINGS | WITH_MODULES | WITH_TIMELINE;
    SCOPED_JSON document = run_json_create(&diagnosis);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const cJSON *value = member(document, names[i]);
        if (!cJSON_GetArraySize(value) && json_whole_number(value) <= 0)
            continue;
        char *json = cJSON_PrintUnformatted(value);
        db_run(db, "INSERT INTO imported_members VALUES (?, ?, ?)", "itt", key, names[i], json);
        cJSON_free(json);
    }
}

/* Every run needs a place in the order and an age, and neither lies in the future. */
static int64_t add_facts(struct db *db, struct run_facts facts) {
    const int64_t now_ms = wall_ms();
    if (facts.started_ms < 0)
        facts.started_ms = facts.ended_ms < 0 ? now_ms : facts.ended_ms;
    const int64_t end_ms = facts.ended_ms > facts.started_ms ? facts.ended_ms : facts.started_ms;
    int64_t key = db_run(db,
                         "INSERT INTO runs (imported, id, started_ms, ended_ms, received_ms)"
                         " VALUES (1, ?1, min(?2, ?4), min(?3, ?4), ?4) RETURNING key",
                         "tiii", facts.id, facts.started_ms, end_ms, now_ms);
    db_write_fields(db, key, &facts_type, &facts);
    FOR_EACH(tag, facts.tags)
        db_run(db, "INSERT OR REPLACE INTO tags VALUES (?, ?, ?)", "itt", key, tag->key,
               tag->value);
    return key;
}

static int64_t add_run(struct db *db, const struct run *run) {
    struct run_facts facts = run->facts;
    /* Its job will never report here. */
    bool is_snapshot = facts.status == RUN_RUNNING;
    if (is_snapshot) {
        facts.status = RUN_LOST;
        facts.is_complete = false;
    }
    const struct owner owner = {db, add_facts(db, facts), NULL,
                                run->compiled.count ? ROW_CONTEXT_COMPILED : ""};
    db_write_fields(db, owner.key, &health_type, &run->health);
    add_rows(owner, ROW_OP, run->ops);
    add_rows(owner, ROW_CAST, run->casts);
    add_rows(owner, ROW_NATIVE, run->native_ops);
    add_rows(owner, ROW_GRAPH, run->compiled);
    add_ranks(owner, run->ranks);
    if (run->gpu.is_known)
        add_gpu(owner, &run->gpu, accelerator_of(run));
    keep_diagnosis(db, owner.key, run);
    FOR_EACH(spot, run->blind_spots)
        rollup_add_blind_spot(db, owner.key, spot->kind, spot->detail);
    if (is_snapshot)
        rollup_add_blind_spot(
            db, owner.key, BLIND_SNAPSHOT,
            "the run was exported while it was running, so its later work is missing");
    rollup_totals(db, owner.key);
    return owner.key;
}

/* An export from after the run's end replaces one from before it. */
static void remove_snapshot(struct db *db, const struct run *run) {
    if (run->facts.status != RUN_RUNNING && !run_has_blind_spot(run, BLIND_SNAPSHOT))
        db_run(db,
               "DELETE FROM runs WHERE id = ? AND imported AND EXISTS"
               " (SELECT 1 FROM blind_spots WHERE run = runs.key AND kind = '" BLIND_SNAPSHOT "')",
               "t", run->facts.id);
}

static void forget_fact(cJSON *a, cJSON *b, const char *name) {
    cJSON_DeleteItemFromObjectCaseSensitive(cJSON_GetObjectItemCaseSensitive(a, "run"), name);
    cJSON_DeleteItemFromObjectCaseSensitive(cJSON_GetObjectItemCaseSensitive(b, "run"), name);
}

/* How the stored run differs from `run`: "content", "labels" or NULL. Both are compared as they
 * would be read back, so that the order of rows and the spelling of numbers do not matter. */
static const char *find_difference(struct db *db, int64_t key, const struct run *run) {
    SCOPED_JSON stored = cJSON_CreateObject();
    SCOPED_JSON offered = cJSON_CreateObject();
    stored_run_write(db, key, RUN_WHOLE, DEFAULT_MEASURE, stored);
    db_run(db, "SAVEPOINT trial", "");
    db_run(db, "DELETE FROM runs WHERE key = ?", "i", key);
    stored_run_write(db, add_run(db, run), RUN_WHOLE, DEFAULT_MEASURE, offered);
    db_run(db, "ROLLBACK TO trial", "");
    db_run(db, "RELEASE trial", "");
    /* Without one of its own, each took the time of its import. */
    if (run->facts.started_ms < 0)
        forget_fact(stored, offered, "started");
    const char *difference = cJSON_Compare(stored, offered, true) ? NULL : "labels";
    static const char *const labels[] = {"model", "version", "name", "tags"};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        forget_fact(stored, offered, labels[i]);
    return difference && !cJSON_Compare(stored, offered, true) ? "content" : difference;
}

int change_import(struct db *db, const cJSON *request, cJSON *answer, struct error *error) {
    SCOPED(run) run = {0};
    run_init(&run, RUN_WHOLE);
    int result = run_json_read(&run, request, FROM_FILE, error);
    if (result)
        return result;
    remove_snapshot(db, &run);
    int64_t key = db_run(db, "SELECT run FROM run_ids WHERE id = ?", "t", run.facts.id);
    json_add_text(answer, "id", run.facts.id);
    json_add_flag(answer, "added", key < 0);
    json_add_text(answer, "differs", key < 0 ? NULL : find_difference(db, key, &run));
    if (key < 0)
        add_run(db, &run);
    return 0;
}
