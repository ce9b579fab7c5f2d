#include "daemon/findings/estimate.h"

#include <math.h>
#include <string.h>

#include "daemon/series.h"

enum measure { CALLS, FLOPS, BYTES, MEASURE_COUNT };

/* One site of the row in hand. A long double holds any count of calls exactly. */
struct claim {
    struct part part;
    int64_t site;
    long double sampled[MEASURE_COUNT], typical[MEASURE_COUNT], estimated[MEASURE_COUNT];
};

struct claims {
    struct claim *items;
    size_t count;
};

/* Which of the sites' samples decide their proportions. */
struct weighing {
    enum measure measure;
    bool only_typical;
};

static long double weight_of(const struct claim *claim, struct weighing by) {
    return by.only_typical ? claim->typical[by.measure] : claim->sampled[by.measure];
}

static long double total_weight(struct claims claims, struct weighing by) {
    long double sum = 0;
    for (size_t i = 0; i < claims.count; i++)
        sum += weight_of(&claims.items[i], by);
    return sum;
}

/* Calls stand in where the samples have none of the measure. Every site has a sampled call. */
static struct weighing best_weighing(struct claims claims, enum measure measure) {
    const struct weighing choices[] = {{measure, true}, {measure, false}, {CALLS, true}};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (total_weight(claims, choices[i]) > 0)
            return choices[i];
    return (struct weighing){CALLS, false};
}

/* Rounding the running sum, not each share, keeps the shares whole and their total exact. */
static void spread(struct claims claims, enum measure measure, long double amount,
                   struct weighing by) {
    long double whole = total_weight(claims, by), weight = 0, given = 0;
    for (size_t i = 0; i < claims.count; i++) {
        weight += weight_of(&claims.items[i], by);
        long double due = roundl(amount * (weight / whole));
        claims.items[i].estimated[measure] += due - given;
        given = due;
    }
}

static void share_out(struct claims claims, enum measure measure, long double total) {
    const struct weighing all = {measure, false};
    long double unsampled = total - total_weight(claims, all);
    if (unsampled < 0) {
        /* A report read the samples a moment after the row. */
        spread(claims, measure, total, all);
        return;
    }
    for (size_t i = 0; i < claims.count; i++)
        claims.items[i].estimated[measure] = claims.items[i].sampled[measure];
    /* A total that is not known is NaN, and so is each share of it. */
    spread(claims, measure, unsampled, best_weighing(claims, measure));
}

static const char *keep_text(struct estimate *estimate, sqlite3_stmt *row, int column) {
    const char *text = db_text(row, column);
    char *copy = text ? strdup(text) : NULL;
    buffer_append(&estimate->texts, (const void *)&copy, sizeof copy);
    if (copy && !estimate->texts.failed)
        return copy;
    free(copy);
    estimate->failed = true;
    return "";
}

/* Each vocabulary starts with its vaguest word, which serves for one from a later ampprof. */
static uint8_t word_at(sqlite3_stmt *row, int column, const char *const *names, size_t count) {
    int word = vocabulary_find(names, count, db_text(row, column));
    return word < 0 ? 0 : (uint8_t)word;
}

static void add_part(struct estimate *estimate, struct part part) {
    if (part.cause.reason == REASON_NONE && dtype_is_wide(part.dtype) &&
        op_class_computes(part.op_class))
        part.cause.reason = REASON_UNKNOWN;
    if (part.amounts.calls > 0 || part.amounts.flops > 0 || part.amounts.bytes > 0)
        buffer_append(&estimate->parts, &part, sizeof part);
}

/* Reads SITE_COLUMNS. */
static void read_site(struct estimate *estimate, sqlite3_stmt *row, int column, struct part *part) {
    part->module = keep_text(estimate, row, column++);
    part->cause.reason = word_at(row, column++, reason_names, REASON_COUNT);
    part->cause.op = keep_text(estimate, row, column++);
    part->cause.location.module = keep_text(estimate, row, column++);
    part->cause.location.file = keep_text(estimate, row, column++);
    part->cause.location.line = (uint32_t)db_integer(row, column++);
    part->cause.detail = (uint32_t)db_integer(row, column);
}

static struct claims read_claims(struct db *db, sqlite3_stmt *row, const struct part *whole,
                                 struct estimate *estimate, struct buffer *room) {
    struct claim *claim = NULL;
    buffer_clear(room);
    while (db_next(db, row)) {
        if (!claim || claim->site != db_integer(row, 0)) {
            if (!(claim = buffer_extend(room, sizeof *claim)))
                break;
            *claim = (struct claim){.part = *whole, .site = db_integer(row, 0)};
            read_site(estimate, row, 5, &claim->part);
        }
        const long double amounts[] = {(long double)db_integer(row, 2), db_real(row, 3),
                                       db_real(row, 4)};
        for (int measure = 0; measure < MEASURE_COUNT; measure++) {
            claim->sampled[measure] += amounts[measure];
            claim->typical[measure] += db_integer(row, 1) == SAMPLE_TYPICAL ? amounts[measure] : 0;
        }
    }
    estimate->failed |= room->failed;
    return (struct claims){(struct claim *)room->data, room->size / sizeof *claim};
}

static void add_row(struct estimate *estimate, const struct part *whole, struct claims claims) {
    if (!claims.count) {
        add_part(estimate, *whole);
        return;
    }
    share_out(claims, CALLS, (long double)whole->amounts.calls);
    share_out(claims, FLOPS, whole->amounts.flops);
    share_out(claims, BYTES, whole->amounts.bytes);
    for (struct claim *claim = claims.items; claim < claims.items + claims.count; claim++) {
        const long double *estimated = claim->estimated;
        claim->part.amounts = (struct amounts){(int64_t)estimated[CALLS], (double)estimated[FLOPS],
                                               (double)estimated[BYTES]};
        add_part(estimate, claim->part);
    }
}

void estimate_read(struct db *db, int64_t run, struct estimate *estimate) {
    if (db_run(db, "SELECT 1 FROM run_samples WHERE run = ? LIMIT 1", "i", run) < 0)
        return;
    struct buffer room = {0};
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT series, op, device, class, dtype, phase, calls, flops, bytes"
                 " FROM run_counts CROSS JOIN series ON series.key = series"
                 " WHERE run = ? AND kind = 'op' AND class != 'view'",
                 "i", run);
    while (db_next(db, row)) {
        const struct part whole = {
            .op = keep_text(estimate, row, 1),
            .device = keep_text(estimate, row, 2),
            .module = "",
            .op_class = word_at(row, 3, op_class_names, CLASS_COUNT),
            .dtype = word_at(row, 4, dtype_names, DTYPE_COUNT),
            .phase = word_at(row, 5, phase_names, PHASE_COUNT),
            .cause = {.op = "", .location = {"", "", 0}},
            .amounts = {db_integer(row, 6), db_real(row, 7), db_real(row, 8)},
        };
        sqlite3_stmt *samples = db_query(db,
                                         "SELECT site, kind, calls, flops, bytes, " SITE_COLUMNS
                                         " FROM run_samples CROSS JOIN sites ON sites.key = site"
                                         " WHERE run = ? AND series = ? ORDER BY site",
                                         "ii", run, db_integer(row, 0));
        add_row(estimate, &whole, read_claims(db, samples, &whole, estimate, &room));
    }
    estimate->failed |= estimate->parts.failed;
    buffer_free(&room);
}

void estimate_free(struct estimate *estimate) {
    char **texts = (char **)estimate->texts.data;
    for (size_t i = 0; i < estimate->texts.size / sizeof *texts; i++)
        free(texts[i]);
    buffer_free(&estimate->texts);
    buffer_free(&estimate->parts);
}
