#include "shim/sites/sites.h"

#include <stdlib.h>
#include <string.h>

#include "common/format/wire.h"
#include "shim/graphs/captures.h"
#include "shim/recorder.h"
#include "shim/sites/module_names.h"
#include "shim/spread.h"

enum {
    TEXT_SLOTS = 1 << 14,
    TEXTS_MAX = TEXT_SLOTS / 4 * 3,
    SITE_SLOTS = 2 * JOURNAL_SITES,
    REPORT_SIZE_MAX = WIRE_REQUEST_MAX / 4 * 3, /* for all sites at once */
    SITE_RECORD_SIZE = 192,                     /* about, without the texts of its key */
};

_Static_assert(JOURNAL_SITES < UINT16_MAX, "a slot must hold any site");

/* How many sixteenths of the room may be taken before something gets no more. */
enum claim {
    FOR_LIGHT_WORK = 10,
    FOR_FINDINGS = 13,
    FOR_FOLDED = 14,
    FOR_TWINS = 15,
    FOR_ANYTHING = 16,
};

static struct {
    struct journal *journal;
    struct indexes {
        uint32_t texts[TEXT_SLOTS]; /* offsets; 0 is vacant */
        uint16_t sites[SITE_SLOTS]; /* their numbers */
        size_t text_count, report_size;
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

void sites_restart(void) {
    free(sites.indexes);
    sites_forget();
}

static bool has_room(size_t used, size_t capacity, enum claim claim) {
    return used * FOR_ANYTHING < capacity * claim;
}

static uint32_t offset_of(const char *text, enum claim claim) {
    if (!*text || !is_ready())
        return 0;
    const struct journal_header *header = sites.journal->header;
    uint32_t *slots = sites.indexes->texts;
    size_t i = id_hash(ID_HASH_START, text) % TEXT_SLOTS;
    while (slots[i] && strcmp(sites.journal->site_text + slots[i], text) != 0)
        i = (i + 1) % TEXT_SLOTS;
    if (!slots[i] && has_room(sites.indexes->text_count, TEXTS_MAX, claim) &&
        has_room(header->site_text_size, header->site_text_capacity, claim)) {
        slots[i] = journal_add_site_text(sites.journal, text);
        sites.indexes->text_count += slots[i] != 0;
    }
    return slots[i];
}

static const char *text_at(uint32_t offset) {
    return offset ? sites.journal->site_text + offset : "";
}

const char *sites_text(const char *text) {
    return text_at(offset_of(text, FOR_TWINS));
}

static uint32_t folded_offset_of(const char *module) {
    char folded[SITE_MODULE_MAX + 1];
    module_names_fold(folded, module);
    uint32_t offset = offset_of(folded, FOR_FOLDED);
    return offset || !*module ? offset : offset_of(MODULE_NOT_SEEN, FOR_ANYTHING);
}

const char *sites_module(const char *path) {
    uint32_t offset = offset_of(path, FOR_FINDINGS);
    return text_at(offset ? offset : folded_offset_of(path));
}

static struct journal_site *site_at(uint32_t site) {
    return &sites.journal->sites[site - 1];
}

static uint32_t find_site(const struct journal_site_key *key, enum claim claim) {
    uint32_t words[sizeof *key / sizeof(uint32_t)];
    memcpy(words, key, sizeof words);
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash = (hash + words[i]) * SPREAD;
    const struct journal_header *header = sites.journal->header;
    uint16_t *slots = sites.indexes->sites;
    size_t i = (hash >> 32) % SITE_SLOTS;
    while (slots[i] && memcmp(&site_at(slots[i])->key, key, sizeof *key) != 0)
        i = (i + 1) % SITE_SLOTS;
    if (!slots[i] && has_room(header->site_count, header->site_capacity, claim) &&
        has_room(sites.indexes->report_size, REPORT_SIZE_MAX, claim) &&
        journal_add_site(sites.journal, key)) {
        slots[i] = (uint16_t)header->site_count;
        sites.indexes->report_size += SITE_RECORD_SIZE + strlen(text_at(key->module)) +
                                      strlen(text_at(key->cause_op)) +
                                      strlen(text_at(key->cause_module)) +
                                      strlen(text_at(key->file)) + strlen(text_at(key->caller));
    }
    return slots[i];
}

static uint32_t find_unexplained(uint32_t row) {
    return find_site(
        &(struct journal_site_key){row, .module = offset_of(MODULE_NOT_SEEN, FOR_ANYTHING)},
        FOR_ANYTHING);
}

uint32_t sites_find(const struct row_key *row, const char *module, const struct cause *cause,
                    bool *is_new) {
    int index = row->op_class != CLASS_VIEW && is_ready() ? recorder_find_row(row) : -1;
    if (index < 0)
        return 0;
    uint32_t count_before = sites.journal->header->site_count;
    struct journal_site_key key = {.row = (uint32_t)index,
                                   .module = offset_of(module, FOR_TWINS),
                                   .cause_op = offset_of(cause->op, FOR_TWINS),
                                   .cause_module = offset_of(cause->location.module, FOR_TWINS),
                                   .file = offset_of(cause->location.file, FOR_TWINS),
                                   .line = cause->location.line,
                                   .detail = cause->detail,
                                   .reason = cause->reason,
                                   .caller = offset_of(cause_caller(cause), FOR_TWINS)};
    bool may_be_finding =
        cause->location.line || (op_class_has_flops(row->op_class) && dtype_is_wide(row->dtype));
    uint32_t site = find_site(&key, may_be_finding ? FOR_FINDINGS : FOR_LIGHT_WORK);
    if (!site) {
        key.module = folded_offset_of(module);
        key.cause_module = folded_offset_of(cause->location.module);
        site = find_site(&key, may_be_finding ? FOR_FOLDED : FOR_FINDINGS);
    }
    site = site ? site : find_unexplained(key.row);
    *is_new = site > count_before;
    if (*is_new)
        sites_raise_fact(site, SITE_FIRST_STEP, sites.journal->header->steps + 1);
    return site;
}

void sites_raise_fact(uint32_t site, enum site_fact fact, uint64_t value) {
    _Atomic uint64_t *number = site ? &sites.journal->site_facts[site - 1].numbers[fact] : NULL;
    if (number && value > *number)
        journal_set(sites.journal, number, value);
}

struct cause sites_cause(uint32_t site) {
    struct site stored;
    journal_read_site(sites.journal, site - 1, &stored);
    return stored.cause;
}

bool sites_blame_alike(uint32_t a, uint32_t b) {
    if (!a || !b)
        return a == b;
    const struct journal_site_key *own = &site_at(a)->key, *other = &site_at(b)->key;
    return own->reason == other->reason && own->file == other->file && own->line == other->line;
}

static bool is_captured(uint32_t site, const struct work *work) {
    if (!captures_are_open())
        return false;
    const struct row_key key = journal_row_key(sites.journal, site_at(site)->key.row);
    return captures_take_sample(site, &key, work);
}

void sites_add(uint32_t site, enum sample_kind kind, const struct work *work) {
    if (site && !is_captured(site, work))
        journal_site_add(sites.journal, site_at(site), kind,
                         (struct sampled){1, (double)work->flops, (double)work->bytes});
}

/* They are known one by one, and say nothing of what the job's typical eager step does. */
void sites_add_known(uint32_t site, struct sampled calls) {
    if (site)
        journal_site_add(sites.journal, site_at(site), SAMPLE_ONE_OFF, calls);
}

void sites_add_followed(uint32_t site, uint64_t calls, double flops) {
    if (!site)
        return;
    struct journal_site_key key = site_at(site)->key;
    key.is_followed = true;
    uint32_t twin = find_site(&key, FOR_TWINS);
    if (twin)
        journal_site_add(sites.journal, site_at(twin), SAMPLE_FOLLOWED,
                         (struct sampled){calls, flops, 0});
}

void sites_add_unexplained(uint32_t row, double flops) {
    sites_add(find_unexplained(row), SAMPLE_ONE_OFF, &(struct work){.flops = (wide_count)flops});
}
