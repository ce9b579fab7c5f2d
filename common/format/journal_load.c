/* Reads a journal's file of any version, and refuses one that is damaged. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/format/journal_file.h"

enum { LARGEST_FILE = 64 << 20 };

static bool decode_number(void *place) {
    uint64_t coded, value;
    memcpy(&coded, place, sizeof coded);
    value = (coded - JOURNAL_ZERO) / JOURNAL_UNIT;
    memcpy(place, &value, sizeof value);
    return coded >= JOURNAL_ZERO && (coded - JOURNAL_ZERO) % JOURNAL_UNIT == 0;
}

static bool decode_double(void *place) {
    bool is_whole = decode_number(place);
    uint64_t bits;
    memcpy(&bits, place, sizeof bits);
    bits <<= DOUBLE_BITS_DROPPED;
    memcpy(place, &bits, sizeof bits);
    return is_whole;
}

static bool decode_header(struct journal_header *header) {
    bool is_whole = header->identity_hash == journal_identity_hash(header);
    is_whole &= decode_number(&header->state);
    _Atomic uint64_t *const numbers[] = {JOURNAL_HEADER_NUMBERS(header)};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        is_whole &= decode_number(numbers[i]);
    for (size_t i = 0; i < HEALTH_NUMBER_COUNT; i++)
        is_whole &= decode_number(&header->health[i]);
    return is_whole;
}

/* Version 1 has zeros where later ones keep their checks. */
static bool has_no_checks(const struct journal_header *header) {
    return !header->identity_hash && !header->seals[PART_TEXT];
}

static int check_header(struct journal_header *header, struct error *error) {
    if (memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return fail(error, EBADMSG, "it is not an ampprof journal");
    if (header->version > JOURNAL_VERSION)
        return fail(error, EBADMSG, "its format is %u, from a newer ampprof; this one reads %d",
                    header->version, JOURNAL_VERSION);
    bool is_whole = header->version >= FIRST_CHECKED_VERSION
                        ? decode_header(header)
                        : header->version > 0 && has_no_checks(header);
    bool is_aligned =
        (header->text_capacity | header->kernel_text_capacity | header->site_text_capacity) %
            sizeof(uint64_t) ==
        0;
    if (!is_whole || !is_aligned || journal_size_for(header) > LARGEST_FILE ||
        !memchr(header->run_id, 0, sizeof header->run_id) ||
        !memchr(header->source_id, 0, sizeof header->source_id))
        return fail(error, EBADMSG, "its header is damaged");
    return 0;
}

static int read_exactly(int fd, void *into, size_t size, off_t offset, struct error *error) {
    ssize_t got = pread(fd, into, size, offset);
    if (got < 0)
        return fail_errno(error, "cannot read it");
    return (size_t)got == size ? 0 : fail(error, EBADMSG, "it is cut short");
}

/* Only what is used: most of a journal is not, and a backlog may have thousands of them. */
static int read_part(struct journal *journal, enum journal_part part, int fd, struct error *error) {
    const struct journal_extent extent = journal_extent(journal, part);
    bool is_sealed = journal->header->version >= FIRST_CHECKED_VERSION;
    uint64_t seal = journal->header->seals[part];
    if (is_sealed)
        *extent.used = (uint32_t)(seal >> 32);
    if (*extent.used > extent.capacity)
        return fail(error, EBADMSG, "its header is damaged");
    int result = !*extent.used ? 0
                               : read_exactly(fd, extent.start, *extent.used * extent.entry_size,
                                              extent.start - (char *)journal->header, error);
    if (!result && is_sealed &&
        journal_extend_seal(JOURNAL_EMPTY_SEAL, &extent, *extent.used) != seal)
        return fail(error, EBADMSG, "its names are damaged");
    return result;
}

static bool decode_counts(struct journal *journal) {
    const struct journal_header *header = journal->header;
    bool is_whole = true;
    for (uint32_t i = 0; i < header->row_count; i++) {
        struct journal_row *stored = &journal->own_rows[i];
        struct row row;
        is_whole &= journal_decode_row(stored, &row);
        stored->calls = row.calls;
        stored->flops = row.work.flops;
        stored->bytes = row.work.bytes;
        stored->unknown = row.work.unknown;
    }
    for (uint32_t i = 0; i < header->kernel_count; i++)
        is_whole &= decode_number(&journal->kernels[i].kernels) &&
                    decode_number(&journal->kernels[i].time_ns);
    for (uint32_t i = 0; i < header->site_count; i++)
        for (size_t kind = 0; kind < JOURNAL_SITE_KINDS; kind++)
            is_whole &= decode_number(&journal->sites[i].samples[kind].calls) &&
                        decode_double(&journal->sites[i].samples[kind].flops) &&
                        decode_double(&journal->sites[i].samples[kind].bytes);
    for (enum journal_part part = PART_ROW_TIMES; part < PART_COUNT; part++) {
        const struct journal_extent extent = journal_extent(journal, part);
        for (size_t at = 0; at < *extent.used * extent.entry_size; at += sizeof(uint64_t))
            is_whole &= decode_number(extent.start + at);
    }
    return is_whole;
}

static bool rows_and_notes_are_valid(const struct journal *journal) {
    uint32_t size = journal->header->text_size;
    bool valid = size > 0 && journal->text[size - 1] == '\0';
    for (uint32_t i = 0; i < journal->header->row_count; i++) {
        const struct journal_row *row = &journal->own_rows[i];
        valid &= row->name < size && row->context < size && row->device < size;
    }
    for (uint32_t i = 0; i < journal->header->note_count; i++)
        valid &= journal->notes[i].key < size && journal->notes[i].value < size;
    return valid;
}

static bool kernels_are_valid(const struct journal *journal) {
    const struct journal_header *header = journal->header;
    uint32_t size = header->kernel_text_size;
    bool valid = !size || journal->kernel_text[size - 1] == '\0';
    for (uint32_t i = 0; i < header->kernel_count; i++) {
        const struct journal_kernel *kernel = &journal->kernels[i];
        valid &= kernel->name < size && kernel->family < size &&
                 (kernel->op_row == JOURNAL_NO_OP || kernel->op_row < header->row_count);
    }
    return valid;
}

static bool sites_are_valid(const struct journal *journal) {
    const struct journal_header *header = journal->header;
    uint32_t size = header->site_text_size ? header->site_text_size : 1;
    bool valid = !header->site_count ||
                 (size <= header->site_text_capacity && !journal->site_text[size - 1]);
    for (uint32_t i = 0; i < header->site_count; i++) {
        const struct journal_site_key *key = &journal->sites[i].key;
        valid &= key->row < header->row_count && key->module < size && key->cause_op < size &&
                 key->cause_module < size && key->file < size && key->caller < size;
    }
    return valid;
}

static int read_parts(struct journal *journal, int fd, struct error *error) {
    char last;
    int result = read_exactly(fd, &last, 1, (off_t)journal->size - 1, error);
    for (enum journal_part part = 0; !result && part < PART_COUNT; part++)
        result = read_part(journal, part, fd, error);
    if (result)
        return result;
    if (!rows_and_notes_are_valid(journal) || !kernels_are_valid(journal) ||
        !sites_are_valid(journal))
        return fail(error, EBADMSG, "its names are damaged");
    if (journal->header->version >= FIRST_CHECKED_VERSION)
        return decode_counts(journal) ? 0 : fail(error, EBADMSG, "its counts are damaged");
    for (uint32_t i = 0; i < journal->header->row_count; i++)
        journal->own_rows[i].unknown = journal->own_rows[i].unknown_in_version_1;
    return 0;
}

int journal_load(struct journal *journal, int fd, struct error *error) {
    *journal = (struct journal){0};
    struct journal_header header;
    int result = read_exactly(fd, &header, sizeof header, 0, error);
    if (!result)
        result = check_header(&header, error);
    if (result)
        return result;
    if (journal_map(journal, &header, -1))
        return fail(error, ENOMEM, "out of memory");
    journal->mirror_state = MIRROR_UNUSED;
    result = read_parts(journal, fd, error);
    if (result)
        journal_close(journal);
    return result;
}
