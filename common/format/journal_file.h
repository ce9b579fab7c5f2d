/* A journal's layout and its file, for the journal's own source files.
 *
 * The file has the layout of the journal's memory, and from version 2 on it shows damage:
 *
 * - What never changes is hashed with FNV-1a. `identity_hash` covers the header. Each part has a
 *   seal, which holds the number of its entries in the high half and the hash of their fixed bytes
 *   in the low half. The header's own counts of entries are not written.
 * - A number that changes is stored as JOURNAL_UNIT times its value, plus JOURNAL_ZERO. A single
 *   instruction thus changes it and its check together, and no kill can fall between them. Of a
 *   double, the highest 54 bits are the value. A row's `unknown` holds its two bits three times in
 *   each byte, below a bit that is always set.
 *
 * That finds any change of one byte or of two bits, and any number that was overwritten with zeros.
 */
#ifndef COMMON_FORMAT_JOURNAL_FILE_H
#define COMMON_FORMAT_JOURNAL_FILE_H

#include "common/format/journal.h"

enum { UNKNOWN_COPIES = 0x1515, UNKNOWN_MARK = 0x8080 };
enum { FIRST_CHECKED_VERSION = 2 };

/* Where a part lies in the journal's memory. */
struct journal_extent {
    char *start;
    _Atomic uint32_t *used;
    size_t capacity, entry_size;
    size_t fixed_at, fixed_size; /* the bytes of an entry that never change */
    unsigned counter_words;      /* a bit for each 64-bit word that belongs to a number */
};

struct journal_extent journal_extent(const struct journal *journal, enum journal_part part);

size_t journal_size_for(const struct journal_header *header);

/* Lays out zeroed memory for `header`. The mirror is the file at `fd`, or memory if it is -1. */
int journal_map(struct journal *journal, const struct journal_header *header, int fd);

/* Moves `next` to the addresses of `journal`, which is gone afterwards, and leaves `next` closed.
 */
int journal_take_place(struct journal *journal, struct journal *next);

/* Maps a journal for `header`, in a new file in `folder` if that can be done. Else it is in memory
 * and `why` says why; a process then leaves an empty file. Fails only without memory. */
int journal_file_create(struct journal *journal, const char *folder,
                        const struct journal_header *header, bool may_shrink, struct error *why);

/* Makes the part's entries up to `used` visible, in the file and to other threads. */
void journal_publish(struct journal *journal, enum journal_part part, uint32_t used);

/* Writes the value of the 64-bit number at `number`, in the journal's memory, to the mirror. */
void journal_mirror_number(struct journal *journal, const void *number, uint64_t value);

uint32_t journal_identity_hash(const struct journal_header *header);

/* The seal of the first `used` entries, from `seal`, which is that of fewer. */
uint64_t journal_extend_seal(uint64_t seal, const struct journal_extent *extent, uint32_t used);
#define JOURNAL_EMPTY_SEAL UINT64_C(0x811C9DC5)

/* Reads the counts of a row as a file holds it. False if they are damaged. */
bool journal_decode_row(const struct journal_row *stored, struct row *row);

#endif
