#include "client/draft.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/document/coverage.h"
#include "common/document/json.h"
#include "common/document/label.h"
#include "common/document/read.h"
#include "common/document/run_document.h"
#include "common/notes.h"
#include "common/text.h"

enum { ALL_RANKS = -1 };

struct draft_row {
    int rank;
    struct row_key key;
    struct draft_amounts amounts;
    char text[]; /* the key's strings */
};

static int compare_keys(const void *left, const void *right) {
    const struct draft_row *a = left, *b = right;
    const int differences[] = {a->rank - b->rank,
                               a->key.kind - b->key.kind,
                               strcmp(a->key.name, b->key.name),
                               a->key.dtype - b->key.dtype,
                               a->key.to_dtype - b->key.to_dtype,
                               a->key.phase - b->key.phase,
                               a->key.op_class - b->key.op_class,
                               strcmp(a->key.device, b->key.device)};
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i])
            return differences[i];
    return 0;
}

static struct draft_row *find_or_add(struct draft *draft, int rank, const struct row_key *key) {
    const struct draft_row wanted = {.rank = rank, .key = *key};
    struct draft_row **found = tfind(&wanted, &draft->tree, compare_keys);
    if (found)
        return *found;
    size_t name_size = strlen(key->name) + 1, device_size = strlen(key->device) + 1;
    struct draft_row *row = malloc(sizeof *row + name_size + device_size);
    if (!row)
        return NULL;
    *row = wanted;
    row->key.name = memcpy(row->text, key->name, name_size);
    row->key.device = memcpy(row->text + name_size, key->device, device_size);
    if (!tsearch(row, &draft->tree, compare_keys)) {
        free(row);
        return NULL;
    }
    buffer_append(&draft->rows, &row, sizeof(struct draft_row *));
    return row;
}

static void add_to_row(struct draft *draft, int rank, const struct row_key *key,
                       struct draft_amounts amounts) {
    struct draft_row *row = find_or_add(draft, rank, key);
    if (!row) {
        draft->failed = true;
        return;
    }
    row->amounts.calls += amounts.calls;
    row->amounts.flops += amounts.flops;
    row->amounts.bytes += amounts.bytes;
}

void draft_add(struct draft *draft, int rank, const struct row_key *key,
               struct draft_amounts amounts) {
    if (key->kind != ROW_OP) {
        /* A document lists these for the whole run, whatever their phase and device. */
        const struct row_key merged = {.name = key->kind == ROW_CAST ? "" : key->name,
                                       .device = "",
                                       .kind = key->kind,
                                       .dtype = key->dtype,
                                       .to_dtype = key->to_dtype};
        add_to_row(draft, ALL_RANKS, &merged, amounts);
        return;
    }
    if (!op_class_has_flops(key->op_class))
        amounts.flops = NAN;
    add_to_row(draft, ALL_RANKS, key, amounts);
    add_to_row(draft, rank, key, amounts);
}

void draft_set_host(struct draft *draft, int rank, const char *host) {
    if (!draft->hosts)
        draft->hosts = cJSON_CreateObject();
    json_add_text(draft->hosts, label_count(rank).text, host);
}

bool draft_add_blind_spot(struct draft *draft, const char *kind, const char *detail) {
    const cJSON *known;
    cJSON_ArrayForEach(known, draft->blind_spots)
        if (strcmp(text_or(known, "detail", ""), detail) == 0)
            return false;
    if (!draft->blind_spots)
        draft->blind_spots = cJSON_CreateArray();
    cJSON *spot = json_append_object(draft->blind_spots);
    json_add_text(spot, "kind", kind);
    json_add_text(spot, "detail", detail);
    return true;
}

static int compare_amounts(double a, double b) {
    a = isnan(a) ? -1 : a;
    b = isnan(b) ? -1 : b;
    return (a < b) - (a > b);
}

/* By rank, and then as the daemon orders ops: the heaviest first, and views last. */
static int compare_weights(const void *left, const void *right) {
    const struct draft_row *a = *(struct draft_row *const *)left;
    const struct draft_row *b = *(struct draft_row *const *)right;
    const int differences[] = {a->rank - b->rank,
                               compare_amounts(a->amounts.flops, b->amounts.flops),
                               (a->key.op_class == CLASS_VIEW) - (b->key.op_class == CLASS_VIEW),
                               compare_amounts(a->amounts.bytes, b->amounts.bytes),
                               compare_amounts((double)a->amounts.calls, (double)b->amounts.calls)};
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i])
            return differences[i];
    return compare_keys(a, b);
}

static void write_row(const struct draft_row *row, cJSON *object) {
    const struct row_key *key = &row->key;
    if (key->kind == ROW_CAST) {
        json_add_text(object, "from", dtype_names[key->dtype]);
        json_add_text(object, "to", dtype_names[key->to_dtype]);
    } else {
        json_add_text(object, "op", key->name);
        json_add_text(object, "dtype", dtype_names[key->dtype]);
    }
    if (key->kind == ROW_OP) {
        json_add_text(object, "class", op_class_names[key->op_class]);
        json_add_text(object, "phase", phase_names[key->phase]);
        json_add_text(object, "device", key->device);
    }
    json_add_count(object, "calls", row->amounts.calls);
    if (key->kind == ROW_OP)
        json_add_amount(object, "flops", row->amounts.flops);
    if (key->kind != ROW_NATIVE)
        json_add_amount(object, "bytes", row->amounts.bytes);
}

static void write_rows(const struct draft *draft, cJSON *document) {
    struct draft_row **rows = (struct draft_row **)draft->rows.data;
    size_t count = draft->rows.size / sizeof(struct draft_row *);
    if (count)
        qsort((void *)rows, count, sizeof(struct draft_row *), compare_weights);
    cJSON *arrays[ROW_KIND_COUNT];
    arrays[ROW_OP] = cJSON_AddArrayToObject(document, "ops");
    cJSON *ranks = cJSON_AddArrayToObject(document, "by_rank");
    arrays[ROW_CAST] = cJSON_AddArrayToObject(document, "casts");
    arrays[ROW_NATIVE] = cJSON_AddArrayToObject(document, "native_ops");
    int rank = ALL_RANKS;
    for (size_t i = 0; i < count; i++) {
        if (rows[i]->rank != rank) {
            rank = rows[i]->rank;
            cJSON *object = json_append_object(ranks);
            json_add_count(object, "rank", rank);
            json_add_text(object, "host", text_of(draft->hosts, label_count(rank).text));
            arrays[ROW_OP] = cJSON_AddArrayToObject(object, "ops");
        }
        write_row(rows[i], json_append_object(arrays[rows[i]->key.kind]));
    }
}

static void write_labels(const cJSON *notes, cJSON *run) {
    static const char *const same_name[] = {NOTE_MODEL, NOTE_VERSION, NOTE_NAME, NOTE_COMMAND};
    for (size_t i = 0; i < COUNT_OF(same_name); i++)
        json_add_text(run, same_name[i], text_of(notes, same_name[i]));
    cJSON *tags = cJSON_AddObjectToObject(run, "tags");
    const cJSON *note;
    cJSON_ArrayForEach(note, notes)
        if (text_starts_with(note->string, NOTE_TAG_PREFIX))
            json_add_text(tags, note->string + strlen(NOTE_TAG_PREFIX), note->valuestring);
    if (!text_of(notes, NOTE_GIT_COMMIT)) {
        cJSON_AddNullToObject(run, "git");
        return;
    }
    cJSON *git = cJSON_AddObjectToObject(run, "git");
    const char *dirty = text_of(notes, NOTE_GIT_DIRTY);
    json_add_text(git, "commit", text_of(notes, NOTE_GIT_COMMIT));
    json_add_text(git, "branch", text_of(notes, NOTE_GIT_BRANCH));
    json_add_flag(git, "dirty", dirty ? *dirty == '1' : -1);
}

static void forget_this_folder(cJSON *notes, const struct launch_options *labels) {
    cJSON_DeleteItemFromObjectCaseSensitive(notes, NOTE_COMMAND);
    cJSON_DeleteItemFromObjectCaseSensitive(notes, NOTE_GIT_COMMIT);
    if (!labels->version || !*labels->version)
        cJSON_DeleteItemFromObjectCaseSensitive(notes, NOTE_VERSION);
}

static void write_run(const struct draft_facts *facts, const struct launch_options *labels,
                      cJSON *run) {
    char id[ID_MAX + 1];
    id_generate(id, RUN_ID_DIGITS);
    json_add_text(run, "id", facts->id ? facts->id : id);
    json_add_text(run, "kind", facts->kind);
    cJSON *notes = labels ? launch_describe(labels) : NULL;
    if (labels && facts->is_from_elsewhere)
        forget_this_folder(notes, labels);
    write_labels(notes, run);
    cJSON_Delete(notes);
    json_add_text(run, "status", "finished");
    cJSON_AddNullToObject(run, "exit_code");
    cJSON_AddNullToObject(run, "signal");
    json_add_time(run, "started", facts->started_ms);
    json_add_time(run, "ended", facts->ended_ms);
    json_add_count(run, "steps", facts->steps);
    json_add_text(run, "framework", facts->framework);
    json_add_text(run, "framework_version", facts->framework_version);
    json_add_text(run, "gpu_note", facts->gpu_note);
    json_add_flag(run, "sampled", false);
    json_add_share(run, "overhead", NAN);
    json_add_flag(run, "complete", facts->complete);
    cJSON *amp = cJSON_AddObjectToObject(run, "amp");
    json_add_text(amp, "dtype", facts->amp_dtype);
    json_add_text(amp, "level", facts->amp_level);
}

cJSON *draft_document(const struct draft *draft, const struct draft_facts *facts,
                      const struct launch_options *labels, struct measure_by by) {
    cJSON *document = cJSON_CreateObject();
    json_add_text(document, "format", RUN_FORMAT);
    cJSON *run = cJSON_AddObjectToObject(document, "run");
    write_run(facts, labels, run);
    cJSON_AddNullToObject(document, "coverage");
    write_rows(draft, document);
    const cJSON *by_rank = member(document, "by_rank");
    int64_t ranks = facts->ranks ? facts->ranks : cJSON_GetArraySize(by_rank);
    json_add_count(run, "processes", ranks);
    json_add_count(run, "ranks", ranks);
    json_add_text(run, "host", text_of(cJSON_GetArrayItem(by_rank, 0), "host"));
    cJSON_AddArrayToObject(document, "reasons");
    cJSON_AddArrayToObject(document, "by_module");
    draft_gpu_write(&draft->gpu, document);
    cJSON_AddArrayToObject(document, "findings");
    cJSON_AddItemToObject(document, "blind_spots",
                          draft->blind_spots ? cJSON_Duplicate(draft->blind_spots, true)
                                             : cJSON_CreateArray());
    coverage_refresh(document, by);
    if (!json_failed() && !draft->failed && !draft->rows.failed && !draft->gpu.failed)
        return document;
    cJSON_Delete(document);
    return NULL;
}

void draft_free(struct draft *draft) {
    tdestroy(draft->tree, free);
    buffer_free(&draft->rows);
    draft_gpu_free(&draft->gpu);
    cJSON_Delete(draft->hosts);
    cJSON_Delete(draft->blind_spots);
    *draft = (struct draft){0};
}
