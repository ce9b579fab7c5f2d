#include "shim/sites/sites.h"

#include <stdlib.h>
#include <string.h>

#include "shim/recorder.h"
#include "shim/sites/sampling.h"

enum {
    TEXT_SLOTS = 1 << 14,
    TEXTS_MAX = TEXT_SLOTS / 4 * 3,
    SITE_SLOTS = 2 * JOURNAL_SITES,
    /* The rest is kept for sites whose layers are folded into one. */
    UNFOLDED_SITES_MAX = JOURNAL_SITES / 4 * 3,
};

static struct {
    struct journal *journal;
    struct indexes {
        uint32_t texts[TEXT_SLOTS]; /* offsets; 0 is vacant */
        uint16_t sites[SITE_SLOTS]; /* indexes plus one */
        size_t text_count;
    } *indexes;
} sites;

static bool is_ready(void) {
    if (!sites.journal)
        sites.journal = recorder_journal();
    if (!sites.indexes)
        sites.indexes = calloc(1, sizeof *sites.indexes);
    return sites.journal && sites.indexes;
}

void sites_forget(void) {
    sites.journal = NULL;
    sites.indexes = NULL; /* not freed: its pages are still the parent's, and cost nothing */
}

static uint32_t offset_of(const char *text) {
    if (!*text || !is_ready())
        return 0;
    uint32_t *slots = sites.indexes->texts;
    size_t i = id_hash(ID_HASH_START, text) % TEXT_SLOTS;
    while (slots[i] && strcmp(sites.journal->site_text + slots[i], text) != 0)
        i = (i + 1) % TEXT_SLOTS;
    if (!slots[i] && sites.indexes->text_count < TEXTS_MAX) {
        slots[i] = journal_add_site_text(sites.journal, text);
        sites.indexes->text_count += slots[i] != 0;
    }
    return slots[i];
}

const char *sites_text(const char *text) {
    uint32_t offset = offset_of(text);
    return offset ? sites.journal->site_text + offset : "";
}

static uint32_t folded_offset_of(const char *module) {
    char folded[SITE_MODULE_MAX + 1];
    size_t length = 0;
    for (size_t part; *module; module += part + (module[part] == '.')) {
        part = strcspn(module, ".");
        bool is_number = part && strspn(module, "0123456789") == part;
        memcpy(folded + length, is_number ? "*" : module, is_number ? 1 : part);
        length += is_number ? 1 : part;
        if (module[part])
            folded[length++] = '.';
    }
    folded[length] = '\0';
    return offset_of(folded);
}

static struct journal_site *find_site(const struct journal_site_key *key, uint32_t limit) {
    uint32_t words[sizeof *key / sizeof(uint32_t)];
    memcpy(words, key, sizeof words);
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash = (hash + words[i]) * 0x9E3779B97F4A7C15u;
    struct journal *journal = sites.journal;
    uint16_t *slots = sites.indexes->sites;
    size_t i = (hash >> 32) % SITE_SLOTS;
    while (slots[i] && memcmp(&journal->sites[slots[i] - 1].key, key, sizeof *key) != 0)
        i = (i + 1) % SITE_SLOTS;
    if (!slots[i] && journal->header->site_count < limit) {
        journal->sites[journal->header->site_count].key = *key;
        slots[i] = (uint16_t)++journal->header->site_count;
    }
    return slots[i] ? &journal->sites[slots[i] - 1] : NULL;
}

static struct journal_site *site_for(uint32_t row, const char *module, const struct cause *cause) {
    struct journal_site_key key = {.row = row,
                                   .module = offset_of(module),
                                   .cause_op = offset_of(cause->op),
                                   .cause_module = offset_of(cause->location.module),
                                   .file = offset_of(cause->location.file),
                                   .line = cause->location.line,
                                   .detail = cause->detail,
                                   .reason = cause->reason};
    struct journal_site *site = find_site(&key, UNFOLDED_SITES_MAX);
    if (site)
        return site;
    key.module = folded_offset_of(module);
    key.cause_module = folded_offset_of(cause->location.module);
    return find_site(&key, JOURNAL_SITES);
}

void sites_add(const struct sample *sample, enum sample_kind kind, const char *module,
               const struct cause *cause) {
    bool is_wanted = sample->key.op_class != CLASS_VIEW && is_ready();
    int row = is_wanted ? recorder_find_row(&sample->key) : -1;
    uint32_t count_before = row < 0 ? 0 : sites.journal->header->site_count;
    struct journal_site *site = row < 0 ? NULL : site_for((uint32_t)row, module, cause);
    if (site)
        journal_site_add(site, kind, &sample->work);
    sampling_saw_sample(site, site && sites.journal->header->site_count != count_before);
}
