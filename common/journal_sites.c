/* The journal's sites. */
#include <string.h>

#include "common/journal.h"

uint32_t journal_add_site_text(struct journal *journal, const char *text) {
    struct journal_header *header = journal->header;
    uint32_t size = header->site_text_size ? header->site_text_size : 1;
    size_t length = strlen(text) + 1;
    if (size + length > header->site_text_capacity)
        return 0;
    memcpy(journal->site_text + size, text, length);
    header->site_text_size = size + (uint32_t)length;
    return size;
}

/* There is one writer. The calls come last, because readers take them as the sign of a change. */
void journal_site_add(struct journal_site *site, enum sample_kind kind, const struct work *work) {
    site->samples[kind].flops = site->samples[kind].flops + (double)work->flops;
    site->samples[kind].bytes = site->samples[kind].bytes + (double)work->bytes;
    site->samples[kind].calls++;
}

void journal_read_site(const struct journal *journal, uint32_t index, struct site *site) {
    const struct journal_site *stored = &journal->sites[index];
    const struct journal_site_key *key = &stored->key;
    const char *text = journal->site_text;
    struct row row;
    journal_read_row(journal, key->row, &row);
    *site = (struct site){
        .key = row.key,
        .module = text + key->module,
        .cause = {.op = text + key->cause_op,
                  .location = {text + key->cause_module, text + key->file, key->line},
                  .detail = key->detail,
                  .reason = key->reason < UINT8_MAX ? (uint8_t)key->reason : UINT8_MAX},
    };
    for (size_t kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
        site->samples[kind].calls = stored->samples[kind].calls;
        site->samples[kind].flops = stored->samples[kind].flops;
        site->samples[kind].bytes = stored->samples[kind].bytes;
    }
}

bool journal_sites_are_valid(const struct journal *journal) {
    const struct journal_header *header = journal->header;
    uint32_t size = header->site_text_size ? header->site_text_size : 1;
    bool valid = !header->site_count ||
                 (size <= header->site_text_capacity && !journal->site_text[size - 1]);
    for (uint32_t i = 0; i < header->site_count; i++) {
        const struct journal_site_key *key = &journal->sites[i].key;
        valid &= key->row < header->row_count && key->module < size && key->cause_op < size &&
                 key->cause_module < size && key->file < size;
    }
    return valid;
}
