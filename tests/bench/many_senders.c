/* many_senders SOCKET SENDERS RUNS ROWS MODE: loads a daemon as that many processes would, until
 * standard input ends. Each sender is a thread with a connection of its own, and all its rows
 * change between reports, as does its timeline. A report is sent again until it is stored. The
 * modes:
 *
 *   paced     it waits as long as the daemon asks
 *   flat-out  it never waits
 *   brief     likewise, and it ends after a few reports and goes on as a new process
 *
 * Each line of input is answered with the figures since the last line, as JSON. At the end it
 * prints each run's reports: a report adds N calls to the row aten::opN. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "common/base/text.h"
#include "common/format/wire.h"
#include "common/model/notes.h"
#include "common/send/req_socket.h"

enum {
    BRIEF_REPORTS = 3,
    RETRY_MS = 5,
    PATIENCE_MS = 60000,
    STACK_SIZE = 256 << 10,
    LATEST_MARKS = 4
};

static const char *socket_path;
static int64_t sender_count, run_count, row_count;
static bool is_paced, is_brief;
static char (*op_names)[24];

static atomic_bool stopping;
static _Atomic int64_t stored, stalest_ms, longest_interval_ms;

struct sender {
    pthread_t thread;
    int64_t number, reports;
};

static _Noreturn void die(const char *why) {
    fprintf(stderr, "many_senders: %s\n", why);
    exit(1);
}

static void raise_to(_Atomic int64_t *most, int64_t value) {
    for (int64_t seen = *most; value > seen && !atomic_compare_exchange_weak(most, &seen, value);)
        continue;
}

static void encode(struct buffer *out, const struct wire_source *source, int64_t rank) {
    wire_begin_report(out, source);
    if (source->sequence == 1) {
        char text[24];
        snprintf(text, sizeof text, "%lld", (long long)rank);
        wire_add_note(out, (struct wire_pair){NOTE_RANK, text});
        wire_add_note(out, (struct wire_pair){NOTE_FRAMEWORK, "torch"});
    }
    for (int64_t i = 0; i < row_count; i++) {
        const uint64_t calls = source->sequence * (uint64_t)(i + 1);
        const struct row_key key = {.name = op_names[i],
                                    .context = "",
                                    .device = "cuda",
                                    .kind = ROW_OP,
                                    .op_class = i % 10 ? CLASS_ELEMENTWISE : CLASS_MATMUL,
                                    .dtype = i % 4 ? DTYPE_BF16 : DTYPE_FP32,
                                    .phase = (uint8_t)(i % PHASE_COUNT)};
        wire_add_row(out, &(struct row){key,
                                        calls,
                                        {(wide_count)calls << 20, (wide_count)calls << 10, 0},
                                        calls << 12});
    }
    /* As in a long run: a whole timeline at first, and then its latest marks. */
    const uint64_t last = MARKS_ON_GRID + source->steps;
    for (uint64_t step = source->sequence == 1 ? 1 : last - LATEST_MARKS;
         source->steps && step <= last; step++) {
        const uint64_t slot =
            step <= MARKS_ON_GRID ? step - 1 : MARKS_ON_GRID + step % LATEST_MARKS;
        wire_add_mark(out, &(struct wire_mark){(uint32_t)slot,
                                               {{step, (uint64_t)source->updated_ms, step * 1000,
                                                 mark_number_of_flops((double)step)}}});
    }
}

/* Returns the interval that the daemon asks for. */
static uint32_t deliver(struct req_socket *socket, const struct buffer *report,
                        struct buffer *reply) {
    for (struct deadline deadline = deadline_in(PATIENCE_MS); deadline_left_ms(deadline);) {
        struct wire_ack ack = {.verdict = VERDICT_RETRY};
        if (req_connect(socket, socket_path, deadline) >= 0 &&
            req_exchange(socket, report, reply, 64, deadline) == 0)
            wire_decode_ack(reply, &ack, NULL);
        if (ack.verdict == VERDICT_STORED)
            return ack.interval_ms;
        if (ack.verdict != VERDICT_RETRY)
            die("a report was refused");
        poll(NULL, 0, RETRY_MS);
    }
    die("the daemon stores nothing");
}

static void *keep_sending(void *argument) {
    struct sender *sender = argument;
    char run_id[32], source_id[64];
    struct req_socket socket = {0};
    struct buffer report = {0}, reply = {0};
    struct wire_source source = {.run_id = run_id, .source_id = source_id, .state = STATE_EXITED};
    snprintf(run_id, sizeof run_id, "load-%lld", (long long)(sender->number % run_count));
    poll(NULL, 0, is_paced ? (int)(sender->number * 1000 / sender_count) : 0);
    for (int64_t last_taken_ms = steady_ms(); source.state == STATE_RUNNING || !stopping;) {
        if (source.state == STATE_EXITED) {
            snprintf(source_id, sizeof source_id, "%lld-%lld", (long long)sender->number,
                     (long long)sender->reports);
            source.sequence = 0;
            source.started_ms = wall_ms();
        }
        const int64_t taken_ms = steady_ms();
        source.sequence++;
        source.updated_ms = wall_ms();
        source.steps = is_brief ? 0 : source.sequence;
        source.state = stopping || (is_brief && source.sequence == BRIEF_REPORTS) ? STATE_EXITED
                                                                                  : STATE_RUNNING;
        encode(&report, &source, sender->number / run_count);
        uint32_t interval_ms = deliver(&socket, &report, &reply);
        /* Until now the daemon had only what was counted by the last report. */
        raise_to(&stalest_ms, steady_ms() - last_taken_ms);
        raise_to(&longest_interval_ms, interval_ms);
        last_taken_ms = taken_ms;
        sender->reports++;
        stored++;
        if (is_paced && !stopping)
            poll(NULL, 0, (int)(interval_ms + sender->number % 100));
    }
    req_close(&socket);
    buffer_free(&report);
    buffer_free(&reply);
    return NULL;
}

static struct sender *start_senders(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_SIZE);
    struct sender *senders = calloc((size_t)sender_count, sizeof *senders);
    op_names = calloc((size_t)row_count, sizeof *op_names);
    if (!senders || !op_names)
        die("out of memory");
    for (int i = 0; i < row_count; i++)
        snprintf(op_names[i], sizeof *op_names, "aten::op%d", i + 1);
    for (int64_t i = 0; i < sender_count; i++) {
        senders[i].number = i;
        if (pthread_create(&senders[i].thread, &small, keep_sending, &senders[i]))
            die("cannot start a thread");
    }
    return senders;
}

int main(int argc, char **argv) {
    if (argc != 6 || text_to_number(argv[2], 100000, &sender_count) ||
        text_to_number(argv[3], sender_count, &run_count) || !run_count ||
        text_to_number(argv[4], 100000, &row_count) || !row_count)
        die("usage: many_senders SOCKET SENDERS RUNS ROWS paced|flat-out|brief");
    socket_path = argv[1];
    is_paced = strcmp(argv[5], "paced") == 0;
    is_brief = strcmp(argv[5], "brief") == 0;
    struct sender *senders = start_senders();
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout))
        printf("{\"reports\": %lld, \"stalest_ms\": %lld, \"interval_ms\": %lld}\n",
               (long long)atomic_exchange(&stored, 0), (long long)atomic_exchange(&stalest_ms, 0),
               (long long)atomic_exchange(&longest_interval_ms, 0));
    stopping = true;
    for (int64_t run = 0; run < run_count; run++) {
        long long reports = 0;
        for (int64_t i = run; i < sender_count; i += run_count) {
            pthread_join(senders[i].thread, NULL);
            reports += senders[i].reports;
        }
        printf("%s\"load-%lld\": %lld", run ? ", " : "{", (long long)run, reports);
    }
    puts("}");
    free(senders);
    return 0;
}
