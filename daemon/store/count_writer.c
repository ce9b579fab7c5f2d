#include "daemon/store/count_writer.h"

#include <math.h>
#include <string.h>

#include "daemon/db/stored_counts.h"

enum { GAINS_MAX = 64 };

struct changed_run {
    int64_t key;
    bool is_loaded;
    struct count_set stored, sums; /* run_counts as it is, and as it will be */
};

/* What one report adds to a row of run_totals. All names but the device are the vocabulary's own,
 * so their addresses tell them apart. */
struct gain {
    const char *op_class, *dtype, *phase, *device;
    bool is_unweighed;
    double calls, flops, bytes, gpu_ns, time_ns;
};

struct booking {
    struct count_writer *writer;
    struct db *db;
    int64_t run;
    size_t left_out, gain_count;
    struct gain gains[GAINS_MAX];
};

static struct changed_run *find_run(struct count_writer *writer, struct db *db, int64_t key) {
    BUFFER_EACH(struct changed_run, run, writer->runs)
        if (run->key == key)
            return run;
    struct changed_run *run = buffer_extend(&writer->runs, sizeof *run);
    if (run)
        *run = (struct changed_run){.key = key};
    db_check_memory(db, &writer->runs);
    return run;
}

static void copy_set(struct count_set *copy, const struct count_set *set) {
    buffer_clear(&copy->entries);
    if (set->entries.size)
        buffer_append(&copy->entries, set->entries.data, set->entries.size);
}

static void load_sums(struct db *db, struct changed_run *run) {
    run_counts_load(db, run->key, &run->stored);
    copy_set(&run->sums, &run->stored);
    db_check_memory(db, &run->sums.entries);
    run->is_loaded = true;
}

static void write_gains(struct booking *booking) {
    for (const struct gain *gain = booking->gains; gain < booking->gains + booking->gain_count;
         gain++)
        db_run(booking->db,
               "INSERT INTO run_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
               " ON CONFLICT DO UPDATE SET"
               " calls = calls + excluded.calls, flops = flops + excluded.flops,"
               " bytes = bytes + excluded.bytes, gpu_ns = gpu_ns + excluded.gpu_ns,"
               " time_ns = time_ns + excluded.time_ns",
               "ittttiddddd", booking->run, gain->op_class, gain->dtype, gain->phase, gain->device,
               (int64_t)gain->is_unweighed, gain->calls, gain->flops, gain->bytes, gain->gpu_ns,
               gain->time_ns);
    booking->gain_count = 0;
}

static struct gain *find_gain(struct booking *booking, const struct series *series,
                              bool is_unweighed) {
    const char *dtype = series->kernel ? series->to_dtype : series->dtype;
    for (struct gain *gain = booking->gains; gain < booking->gains + booking->gain_count; gain++)
        if (gain->op_class == series->op_class && gain->dtype == dtype &&
            gain->phase == series->phase && gain->is_unweighed == is_unweighed &&
            strcmp(gain->device, series->device) == 0)
            return gain;
    if (booking->gain_count == GAINS_MAX)
        write_gains(booking);
    struct gain *gain = &booking->gains[booking->gain_count++];
    *gain = (struct gain){series->op_class, dtype, series->phase, series->device,
                          .is_unweighed = is_unweighed};
    return gain;
}

/* The same rules as rollup_totals. */
static void add_gain(struct booking *booking, const struct series *series, struct counts rise,
                     bool is_unweighed) {
    if (!series->kernel && series->kind != row_kind_names[ROW_OP])
        return;
    struct gain *gain = find_gain(booking, series, is_unweighed);
    gain->calls += series->kernel ? 0 : (double)rise.calls;
    gain->flops += rise.flops;
    gain->bytes += rise.bytes;
    *(series->kernel ? &gain->gpu_ns : &gain->time_ns) += (double)rise.time_ns;
}

/* -1 if it is new to a run that has no room for it. */
static int64_t admit_series(struct booking *booking, const struct series *series) {
    struct count_writer *writer = booking->writer;
    int64_t key = series_cache_find(&writer->series, booking->db, series);
    if (count_set_size(&writer->sums) >= RUN_SERIES_MAX && !count_set_find(&writer->sums, key))
        return -1;
    return key < 0 ? series_key(booking->db, series) : key;
}

/* Counts are cumulative, so those that are not above the stored ones are old news. An op's time is
 * an estimate, which may also fall. */
static void raise_counts(struct booking *booking, const struct series *series, struct counts now,
                         bool is_unweighed) {
    struct count_writer *writer = booking->writer;
    int64_t key = admit_series(booking, series);
    if (key < 0) {
        booking->left_out++;
        return;
    }
    size_t size = count_set_size(&writer->source);
    struct count_entry *own = count_set_place(&writer->source, key);
    if (!own)
        return;
    const struct counts was = own->counts;
    bool is_new = count_set_size(&writer->source) > size;
    bool has_new_time = series->kernel ? now.time_ns > was.time_ns : now.time_ns != was.time_ns;
    if (!is_new && (now.calls < was.calls || (now.calls == was.calls && !has_new_time)))
        return;
    own->counts = now;
    const struct counts rise = {now.calls - was.calls, now.flops - was.flops, now.bytes - was.bytes,
                                now.time_ns - was.time_ns};
    source_counts_add(booking->db, &writer->sums, (struct count_entry){key, rise});
    add_gain(booking, series, rise, is_unweighed);
}

static void book_row(struct booking *booking, const struct row *row) {
    const struct work *work = &row->work;
    const struct series series = series_of_row(&row->key);
    const struct counts counts = {
        .calls = (int64_t)row->calls,
        .flops = work->unknown & UNKNOWN_FLOPS ? (double)NAN : (double)work->flops,
        .bytes = work->unknown & UNKNOWN_BYTES ? (double)NAN : (double)work->bytes,
        .time_ns = (int64_t)row->time_ns,
    };
    raise_counts(booking, &series, counts,
                 op_class_has_flops(row->key.op_class) && isnan(counts.flops));
}

static void book_kernel(struct booking *booking, const struct kernel_row *row) {
    const struct series series = {
        .kind = SERIES_KERNEL,
        .op = row->op,
        .context = row->context,
        .op_class = op_class_names[row->op_class],
        .dtype = dtype_names[row->dtype],
        .to_dtype = dtype_names[row->kernel_dtype],
        .phase = phase_names[row->phase],
        .device = row->device,
        .kernel = row->kernel,
        .family = row->family,
        .tensor_core = tensor_core_names[row->tensor_core],
    };
    raise_counts(booking, &series,
                 (struct counts){.calls = (int64_t)row->kernels, .time_ns = (int64_t)row->time_ns},
                 false);
}

size_t count_writer_add(struct count_writer *writer, struct db *db, int64_t run, int64_t source,
                        const struct wire_report *report) {
    struct changed_run *changed = db->result ? NULL : find_run(writer, db, run);
    if (!changed || report->row_count + report->kernel_count == 0)
        return 0;
    if (!changed->is_loaded)
        load_sums(db, changed);
    copy_set(&writer->sums, &changed->sums);
    db_check_memory(db, &writer->sums.entries);
    source_counts_load(db, source, &writer->source);

    struct booking booking = {.writer = writer, .db = db, .run = run};
    for (size_t i = 0; !db->result && i < report->row_count; i++)
        book_row(&booking, &report->rows[i]);
    for (size_t i = 0; !db->result && i < report->kernel_count; i++)
        book_kernel(&booking, &report->kernels[i]);
    write_gains(&booking);
    source_counts_save(db, source, &writer->source);
    if (db->result)
        return 0;
    const struct count_set spare = changed->sums;
    changed->sums = writer->sums;
    writer->sums = spare;
    return booking.left_out;
}

void count_writer_touch(struct count_writer *writer, struct db *db, int64_t run) {
    find_run(writer, db, run);
}

void count_writer_settle(struct count_writer *writer, struct db *db) {
    BUFFER_EACH(struct changed_run, run, writer->runs) {
        run_counts_save(db, run->key, &run->stored, &run->sums);
        count_set_free(&run->stored);
        count_set_free(&run->sums);
        run->is_loaded = false;
    }
}

void count_writer_flush(struct count_writer *writer, struct db *db,
                        void (*then)(struct db *db, int64_t run)) {
    count_writer_settle(writer, db);
    BUFFER_EACH(const struct changed_run, run, writer->runs)
        then(db, run->key);
    buffer_free(&writer->runs);
}

void count_writer_free(struct count_writer *writer) {
    series_cache_clear(&writer->series);
    count_set_free(&writer->source);
    count_set_free(&writer->sums);
}
