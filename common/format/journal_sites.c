/* The journal's sites. */
#include <string.h>

#include "common/format/journal_file.h"

uint32_t journal_add_site_text(struct journal *journal, const char *text) {
    struct journal_header *header = journal->header;
    uint32_t size = header->site_text_size ? header->site_text_size : 1;
    size_t length = strlen(text) + 1;
    if (size + length > header->site_text_capacity)
        return 0;
    memcpy(journal->site_text + size, text, length);
    journal_publish(journal, PART_SITE_TEXT, size + (uint32_t)length);
    return size;
}

struct journal_site *journal_add_site(struct journal *journal, const struct journal_site_key *key) {
    uint32_t count = journal->header->site_count;
    if (count == journal->header->site_capacity)
        return NULL;
    journal->sites[count].key = *key;
    journal_publish(journal, PART_SITE_FACTS, count + 1);
    journal_publish(journal, PART_SITES, count + 1);
    return &journal->sites[count];
}

static void add_work(struct journal *journal, _Atomic double *total, double amount) {
    const union double_bits sum = {*total + amount};
    *total = sum.real;
    journal_mirror_number(journal, total, sum.bits >> DOUBLE_BITS_DROPPED);
}

/* There is one writer. The calls come last, because readers take them as the sign of a change. */
void journal_site_add(struct journal *journal, struct journal_site *site, enum sample_kind kind,
                      struct sampled more) {
    size_t at = kind == SAMPLE_FOLLOWED ? 0 : kind;
    add_work(journal, &site->samples[at].flops, more.flops);
    add_work(journal, &site->samples[at].bytes, more.bytes);
    journal_add(journal, &site->samples[at].calls, more.calls);
}

void journal_read_site(const struct journal *journal, uint32_t index, struct site *site) {
    const struct journal_site *stored = &journal->sites[index];
    const struct journal_site_key *key = &stored->key;
    const char *text = journal->site_text;
    *site = (struct site){
        .key = journal_row_key(journal, key->row),
        .module = text + key->module,
        .cause = {.op = text + key->cause_op,
                  .location = {text + key->cause_module, text + key->file, key->line},
                  .caller = text + key->caller,
                  .detail = key->detail,
                  .reason = key->reason},
    };
    struct sampled *samples = site->samples + (key->is_followed ? SAMPLE_FOLLOWED : 0);
    for (size_t at = 0; at < (key->is_followed ? 1u : JOURNAL_SITE_KINDS); at++) {
        samples[at].calls = stored->samples[at].calls;
        samples[at].flops = stored->samples[at].flops;
        samples[at].bytes = stored->samples[at].bytes;
    }
    for (size_t i = 0; index < journal->header->site_fact_count && i < SITE_FACT_COUNT; i++)
        site->facts[i] = journal->site_facts[index].numbers[i];
}
