#include "client/draft/draft.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/json/json.h"
#include "common/json/read.h"
#include "common/model/notes.h"

enum { ALL_RANKS = -1 };

struct draft_row {
    int rank;
    bool is_unweighed;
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
                               strcmp(a->key.device, b->key.device),
                               a->is_unweighed - b->is_unweighed};
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i])
            return differences[i];
    return 0;
}

static struct draft_row *find_or_add(struct draft *draft, int rank, const struct row_key *key,
                                     bool is_unweighed) {
    const struct draft_row wanted = {rank, is_unweighed, .key = *key};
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
    struct draft_row *row =
        find_or_add(draft, rank, key, op_class_has_flops(key->op_class) && isnan(amounts.flops));
    if (!row) {
        draft->failed = true;
        return;
    }
    row->amounts.calls += amounts.calls;
    row->amounts.flops += amounts.flops;
    row->amounts.bytes += amounts.bytes;
    row->amounts.time_ns += amounts.time_ns;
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
    struct run *run = &draft->so_far;
    RUN_APPEND(run, run->ranks, ((struct run_section){rank, .name = run_keep(run, host)}));
}

bool draft_add_blind_spot(struct draft *draft, const char *kind, const char *detail) {
    struct run *run = &draft->so_far;
    FOR_EACH(known, run->blind_spots)
        if (strcmp(known->detail, detail) == 0)
            return false;
    RUN_APPEND(run, run->blind_spots, ((struct blind_spot){kind, .detail = run_keep(run, detail)}));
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

static const char *host_of(const struct draft *draft, int64_t number) {
    FOR_EACH(rank, draft->so_far.ranks)
        if (rank->number == number)
            return rank->name;
    return NULL;
}

static void add_rows(const struct draft *draft, struct run *run) {
    struct draft_row **rows = (struct draft_row **)draft->rows.data;
    size_t count = draft->rows.size / sizeof(struct draft_row *);
    if (count)
        qsort((void *)rows, count, sizeof(struct draft_row *), compare_weights);
    op_list *lists[ROW_KIND_COUNT] = {
        [ROW_OP] = &run->ops, [ROW_CAST] = &run->casts, [ROW_NATIVE] = &run->native_ops};
    int rank = ALL_RANKS;
    for (size_t i = 0; i < count; i++) {
        const struct row_key *key = &rows[i]->key;
        if (rows[i]->rank != rank) {
            rank = rows[i]->rank;
            RUN_APPEND(run, run->ranks,
                       ((struct run_section){rank, .name = run_keep(run, host_of(draft, rank))}));
            if (run->failed)
                return;
            lists[ROW_OP] = &run->ranks.items[run->ranks.count - 1].ops;
        }
        struct op_row row = {.op = run_keep(run, key->name),
                             .device = run_keep(run, key->device),
                             .op_class = key->op_class,
                             .dtype = key->dtype,
                             .phase = key->phase,
                             .to_dtype = key->to_dtype,
                             .casts_down = -1,
                             .calls = rows[i]->amounts.calls,
                             .flops = rows[i]->amounts.flops,
                             .bytes = rows[i]->amounts.bytes,
                             .time_ns = rows[i]->amounts.time_ns > 0 ? rows[i]->amounts.time_ns
                                                                     : (double)NAN};
        RUN_APPEND(run, *lists[key->kind], row);
    }
}

void draft_finish(const struct draft *draft, struct run *run) {
    char id[ID_MAX + 1];
    id_generate(id, RUN_ID_DIGITS);
    run_init(run, RUN_WHOLE);
    run->failed = draft->failed || draft->rows.failed || draft->so_far.failed;
    add_rows(draft, run);
    draft_gpu_finish(&draft->gpu, run);
    FOR_EACH(spot, draft->so_far.blind_spots)
        RUN_APPEND(run, run->blind_spots,
                   ((struct blind_spot){spot->kind, .detail = run_keep(run, spot->detail)}));
    struct run_facts *facts = &run->facts;
    facts->id = run_keep(run, id);
    facts->status = RUN_FINISHED;
    facts->processes = facts->ranks = (int64_t)run->ranks.count;
    facts->host = run->ranks.count ? run->ranks.items->name : NULL;
}

void draft_label(struct run *run, const struct launch_options *labels, bool is_made_here) {
    struct run_facts *facts = &run->facts;
    SCOPED_JSON notes = launch_describe(labels);
    facts->model = run_keep(run, text_of(notes, NOTE_MODEL));
    facts->name = run_keep(run, text_of(notes, NOTE_NAME));
    if (is_made_here || (labels->version && *labels->version))
        facts->version = run_keep(run, text_of(notes, NOTE_VERSION));
    JSON_EACH(note, notes)
        if (text_starts_with(note->string, NOTE_TAG_PREFIX))
            RUN_APPEND(run, facts->tags,
                       ((struct run_tag){run_keep(run, note->string + strlen(NOTE_TAG_PREFIX)),
                                         run_keep(run, note->valuestring)}));
    if (is_made_here)
        facts->command = run_keep(run, text_of(notes, NOTE_COMMAND));
    if (is_made_here && text_of(notes, NOTE_GIT_COMMIT)) {
        const char *dirty = text_of(notes, NOTE_GIT_DIRTY);
        facts->git = (struct run_git){true, (word_index)(dirty ? *dirty == '1' : -1),
                                      run_keep(run, text_of(notes, NOTE_GIT_COMMIT)),
                                      .branch = run_keep(run, text_of(notes, NOTE_GIT_BRANCH))};
    }
}

void draft_free(struct draft *draft) {
    tdestroy(draft->tree, free);
    buffer_free(&draft->rows);
    draft_gpu_free(&draft->gpu);
    run_free(&draft->so_far);
    *draft = (struct draft){0};
}
