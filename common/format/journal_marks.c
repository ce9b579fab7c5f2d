/* The journal's marks. A slot is free while it is being filled, so a kill leaves no mixed one. */
#include "common/format/journal_file.h"

void journal_write_mark(struct journal *journal, uint32_t slot, const struct step_mark *mark) {
    if (slot == journal->header->mark_count)
        journal_publish(journal, PART_MARKS, slot + 1);
    _Atomic uint64_t *numbers = journal->marks[slot].numbers;
    journal_set(journal, &numbers[MARK_STEP], 0);
    for (size_t i = MARK_NUMBER_COUNT; i--;)
        if (numbers[i] != mark->numbers[i])
            journal_set(journal, &numbers[i], mark->numbers[i]);
}

bool journal_read_mark(const struct journal *journal, uint32_t slot, struct step_mark *mark) {
    const _Atomic uint64_t *numbers = journal->marks[slot].numbers;
    for (size_t i = 0; i < MARK_NUMBER_COUNT; i++)
        mark->numbers[i] = numbers[i];
    return mark->numbers[MARK_STEP] && mark->numbers[MARK_STEP] == numbers[MARK_STEP];
}
