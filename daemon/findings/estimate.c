#include "daemon/findings/estimate.h"

#include <math.h>
#include <string.h>

#include "common/model/cause_detail.h"
#include "common/model/health.h"
#include "daemon/db/series.h"
#include "daemon/findings/sample_scaling.h"

enum measure { CALLS, FLOPS, BYTES, MEASURE_COUNT };

/* What may decide the proportions among a row's sites. */
enum evidence {
    EXPECTED, /* between samples: what was followed, or the gradients of that */
    TYPICAL,
    SAMPLED,
    EVIDENCE_COUNT
};

/* One site of the row in hand. A long double holds any count of calls exactly. */
struct claim {
    struct part part;
    int64_t site;
    long double amounts[EVIDENCE_COUNT][MEASURE_COUNT], estimated[MEASURE_COUNT];
};

struct claims {
    struct claim *items;
    size_t count;
};

struct weighing {
    enum measure measure;
    enum evidence evidence;
};

static long double weight_of(const struct claim *claim, struct weighing by) {
    return claim->amounts[by.evidence][by.measure];
}

static long double total_weight(struct claims claims, struct weighing by) {
    long double sum = 0;
    for (size_t i = 0; i < claims.count; i++)
        sum += weight_of(&claims.items[i], by);
    return sum;
}

/* What was followed decides if it is most of the calls that were not sampled. Calls stand in where
 * there is none of the measure. Every site has a call of some kind. */
static struct weighing best_weighing(struct claims claims, enum measure measure, int64_t calls) {
    long double unsampled =
        (long double)calls - total_weight(claims, (struct weighing){CALLS, SAMPLED});
    bool was_followed = 2 * total_weight(claims, (struct weighing){CALLS, EXPECTED}) >= unsampled;
    const struct weighing choices[] = {{measure, EXPECTED}, {CALLS, EXPECTED}, {measure, TYPICAL},
                                       {measure, SAMPLED},  {CALLS, TYPICAL},  {CALLS, SAMPLED}};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if ((was_followed || choices[i].evidence != EXPECTED) &&
            total_weight(claims, choices[i]) > 0)
            return choices[i];
    return (struct weighing){CALLS, EXPECTED};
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

static void share_out(struct claims claims, enum measure measure, long double total,
                      int64_t calls) {
    const struct weighing all = {measure, SAMPLED};
    long double unsampled = total - total_weight(claims, all);
    if (unsampled < 0) {
        /* A report read the samples a moment after the row. */
        spread(claims, measure, total, all);
        return;
    }
    for (size_t i = 0; i < claims.count; i++)
        claims.items[i].estimated[measure] = weight_of(&claims.items[i], all);
    /* A total that is not known is NaN, and so is each share of it. */
    spread(claims, measure, unsampled, best_weighing(claims, measure, calls));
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
    part->cause.detail = (uint32_t)db_integer(row, column++);
    part->cause.caller = keep_text(estimate, row, column);
}

/* What reading one run's rows needs. */
struct reading {
    struct estimate *estimate;
    struct growths growths;
    struct buffer claims;
    bool has_unexplained_products; /* in fp32, in the forward pass */
};

/* The kinds come in order, so the samples are known by the time of what was followed. */
static void add_amounts(struct claim *claim, int64_t kind, const long double *amounts,
                        struct growth growth) {
    long double *expected = claim->amounts[EXPECTED], *sampled = claim->amounts[SAMPLED];
    if (kind == SAMPLE_FOLLOWED) {
        expected[CALLS] = amounts[CALLS];
        expected[FLOPS] = amounts[FLOPS];
        expected[BYTES] = sampled[CALLS] > 0 ? amounts[CALLS] * sampled[BYTES] / sampled[CALLS] : 0;
        return;
    }
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        sampled[measure] += amounts[measure];
        claim->amounts[TYPICAL][measure] += kind == SAMPLE_TYPICAL ? amounts[measure] : 0;
        if (claim->part.phase == PHASE_BACKWARD && kind == growth.kind)
            expected[measure] =
                amounts[measure] * (measure == FLOPS ? growth.by_flops : growth.by_calls);
    }
}

static struct claims claims_in(const struct buffer *buffer) {
    return (struct claims){(struct claim *)buffer->data, buffer->size / sizeof(struct claim)};
}

static void read_claims(struct db *db, sqlite3_stmt *row, const struct part *whole,
                        struct reading *reading) {
    struct claim *claim = NULL;
    buffer_clear(&reading->claims);
    while (db_next(db, row)) {
        if (!claim || claim->site != db_integer(row, 0)) {
            if (!(claim = buffer_extend(&reading->claims, sizeof *claim)))
                break;
            *claim = (struct claim){.part = *whole, .site = db_integer(row, 0)};
            read_site(reading->estimate, row, 5 + SITE_FACT_COUNT, &claim->part);
        }
        for (int i = 0; i < SITE_FACT_COUNT; i++)
            if (!claim->part.facts[i] && db_integer(row, 5 + i) > 0)
                claim->part.facts[i] = db_integer(row, 5 + i);
        const long double amounts[] = {(long double)db_integer(row, 2), db_real(row, 3),
                                       db_real(row, 4)};
        add_amounts(claim, db_integer(row, 1), amounts, growth_of(&reading->growths, claim->site));
    }
}

/* What the row has beyond its sites' samples and what is expected of them. */
static long double unclaimed(const struct part *whole, struct claims claims, enum measure measure) {
    const long double totals[] = {(long double)whole->amounts.calls, whole->amounts.flops,
                                  whole->amounts.bytes};
    return fmaxl(roundl(totals[measure] -
                        total_weight(claims, (struct weighing){measure, SAMPLED}) -
                        total_weight(claims, (struct weighing){measure, EXPECTED})),
                 0);
}

/* The gradients of a call that nobody explains are what the row has beyond the expected. */
static void claim_unexplained_gradients(const struct part *whole, struct buffer *room) {
    struct claim claim = {.part = *whole};
    claim.part.module = MODULE_NOT_SEEN;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        claim.amounts[SAMPLED][measure] = unclaimed(whole, claims_in(room), measure);
    if (claim.amounts[SAMPLED][CALLS] > 0)
        buffer_append(room, &claim, sizeof claim);
}

static bool is_never_followed(const struct claim *claim) {
    const struct cause *cause = &claim->part.cause;
    const bool is_in_program =
        cause->reason != REASON_UNALIGNED && (cause->detail & DETAIL_IN_PROGRAM);
    return (is_in_program || (!*claim->part.module && !*cause->location.file)) &&
           !claim->amounts[EXPECTED][CALLS];
}

/* Ops outside Python are not followed. Where others of their row are, they take what is left. */
static void expect_unfollowed(const struct part *whole, struct claims claims) {
    if (whole->phase != PHASE_FORWARD || !total_weight(claims, (struct weighing){CALLS, EXPECTED}))
        return;
    /* The calls come last, as they mark a claim as followed. */
    for (int measure = MEASURE_COUNT - 1; measure >= CALLS; measure--) {
        long double left = unclaimed(whole, claims, measure), sampled = 0;
        for (struct claim *claim = claims.items; claim < claims.items + claims.count; claim++)
            sampled += is_never_followed(claim) ? claim->amounts[SAMPLED][measure] : 0;
        for (struct claim *claim = claims.items; claim < claims.items + claims.count; claim++)
            if (sampled > 0 && is_never_followed(claim))
                claim->amounts[EXPECTED][measure] =
                    left * claim->amounts[SAMPLED][measure] / sampled;
    }
}

/* Time is not kept by site. It goes by the work that an op's time grows with. */
static double part_of(const struct part *part, const struct part *whole) {
    if (op_class_has_flops(whole->op_class) && whole->amounts.flops > 0)
        return part->amounts.flops / whole->amounts.flops;
    if (whole->amounts.bytes > 0)
        return part->amounts.bytes / whole->amounts.bytes;
    return whole->amounts.calls > 0 ? (double)part->amounts.calls / (double)whole->amounts.calls
                                    : 0;
}

static void add_row(struct reading *reading, struct part whole) {
    struct estimate *estimate = reading->estimate;
    if (reading->has_unexplained_products && whole.phase == PHASE_BACKWARD &&
        is_wide_product(&whole))
        claim_unexplained_gradients(&whole, &reading->claims);
    const struct claims claims = claims_in(&reading->claims);
    expect_unfollowed(&whole, claims);
    if (!claims.count) {
        /* Data workers are not sampled, but they do not multiply. */
        if (op_class_has_flops(whole.op_class) && dtype_is_low_precision(whole.dtype))
            whole.module = MODULE_NOT_SEEN;
        add_part(estimate, whole);
        return;
    }
    share_out(claims, CALLS, (long double)whole.amounts.calls, whole.amounts.calls);
    share_out(claims, FLOPS, whole.amounts.flops, whole.amounts.calls);
    share_out(claims, BYTES, whole.amounts.bytes, whole.amounts.calls);
    for (struct claim *claim = claims.items; claim < claims.items + claims.count; claim++) {
        const long double *estimated = claim->estimated;
        claim->part.amounts = (struct amounts){(int64_t)estimated[CALLS], (double)estimated[FLOPS],
                                               (double)estimated[BYTES], 0};
        claim->part.amounts.time_ns = round(whole.amounts.time_ns * part_of(&claim->part, &whole));
        add_part(estimate, claim->part);
        reading->has_unexplained_products |=
            is_wide_product(&whole) && strcmp(claim->part.module, MODULE_NOT_SEEN) == 0;
    }
}

#define WORK_COLUMNS "series, op, device, class, dtype, phase, calls, flops, bytes"
enum { WORK_COLUMN_COUNT = 9 };

static struct part read_work(struct estimate *estimate, sqlite3_stmt *row) {
    return (struct part){
        .op = keep_text(estimate, row, 1),
        .device = keep_text(estimate, row, 2),
        .module = "",
        .op_class = word_at(row, 3, op_class_names, CLASS_COUNT),
        .dtype = word_at(row, 4, dtype_names, DTYPE_COUNT),
        .phase = word_at(row, 5, phase_names, PHASE_COUNT),
        .cause = cause_without_blame(REASON_NONE),
        .amounts = {db_integer(row, 6), db_real(row, 7), db_real(row, 8), 0},
    };
}

void estimate_read_symptoms(struct db *db, int64_t run, struct estimate *estimate) {
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT " WORK_COLUMNS ", " SITE_COLUMNS " FROM run_samples"
                 " CROSS JOIN series ON series.key = series CROSS JOIN sites ON sites.key = site"
                 " WHERE run = ? AND context = '" ROW_CONTEXT_SYMPTOM "' ORDER BY series, site",
                 "i", run);
    while (db_next(db, row)) {
        struct part part = read_work(estimate, row);
        read_site(estimate, row, WORK_COLUMN_COUNT, &part);
        buffer_append(&estimate->parts, &part, sizeof part);
    }
    estimate->failed |= estimate->parts.failed;
}

void estimate_read(struct db *db, int64_t run, struct estimate *estimate) {
    if (db_run(db, "SELECT 1 FROM run_samples WHERE run = ? LIMIT 1", "i", run) < 0)
        return;
    struct reading reading = {.estimate = estimate};
    growths_read(db, run, &reading.growths);
    sqlite3_stmt *row = db_query(
        db,
        "SELECT " WORK_COLUMNS ", time_ns FROM run_counts CROSS JOIN series ON series.key = series"
        " WHERE run = ? AND kind = 'op' AND class != 'view'"
        " ORDER BY phase = 'backward', series",
        "i", run);
    while (db_next(db, row)) {
        struct part whole = read_work(estimate, row);
        whole.amounts.time_ns = db_real(row, WORK_COLUMN_COUNT);
        sqlite3_stmt *samples =
            db_query(db,
                     "SELECT site, kind, calls, flops, bytes, " SITE_FACT_COLUMNS ", " SITE_COLUMNS
                     " FROM run_samples CROSS JOIN sites ON sites.key = site"
                     " WHERE run = ? AND series = ? ORDER BY site, kind",
                     "ii", run, db_integer(row, 0));
        read_claims(db, samples, &whole, &reading);
        add_row(&reading, whole);
    }
    estimate->failed |=
        estimate->parts.failed || reading.claims.failed || reading.growths.sites.failed;
    buffer_free(&reading.claims);
    buffer_free(&reading.growths.sites);
}

void estimate_free(struct estimate *estimate) {
    BUFFER_EACH(char *, text, estimate->texts)
        free(*text);
    buffer_free(&estimate->texts);
    buffer_free(&estimate->parts);
}
