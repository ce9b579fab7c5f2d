#include "daemon/query/near_matches.h"

#include <string.h>
#include <sys/param.h>

#include "common/base/ascii.h"
#include "common/base/buffer.h"
#include "common/base/text.h"

enum { LETTERS_MAX = 64, LETTERS_PER_TYPO = 3, PART_LETTERS_MIN = 2 };

/* The start of a name, in lower case. */
struct letters {
    uint32_t codes[LETTERS_MAX];
    int count;
};

static struct letters letters_of(const char *text) {
    struct letters letters = {0};
    uint32_t code;
    for (size_t size; *text && letters.count < LETTERS_MAX && (size = utf8_decode(text, &code));
         text += size)
        letters.codes[letters.count++] = code < 0x80 ? (uint32_t)small_letter((char)code) : code;
    return letters;
}

/* The fewest letters added, dropped, replaced or swapped with a neighbour. */
static int count_typos(const struct letters *a, const char *name) {
    const struct letters b = letters_of(name);
    int typos[LETTERS_MAX + 1][LETTERS_MAX + 1];
    for (int i = 0; i <= a->count; i++) {
        for (int j = 0; j <= b.count; j++) {
            int best = i + j;
            if (i && j)
                best = MIN(MIN(typos[i - 1][j], typos[i][j - 1]) + 1,
                           typos[i - 1][j - 1] + (a->codes[i - 1] != b.codes[j - 1]));
            if (i > 1 && j > 1 && a->codes[i - 1] == b.codes[j - 2] &&
                a->codes[i - 2] == b.codes[j - 1])
                best = MIN(best, typos[i - 2][j - 2] + 1);
            typos[i][j] = best;
        }
    }
    return typos[a->count][b.count];
}

/* Negative if `name` is not near. */
static int distance_to(const char *wanted, const char *name) {
    /* People leave out an op's namespace, and it is no likeness that two ops share one. */
    const char *own_scope = strstr(wanted, "::"), *scope = strstr(name, "::");
    wanted = own_scope ? own_scope + strlen("::") : wanted;
    name = scope ? scope + strlen("::") : name;
    const struct letters letters = letters_of(wanted);
    int typos = count_typos(&letters, name);
    bool is_part = letters.count >= PART_LETTERS_MIN && strcasestr(name, wanted);
    return is_part || typos <= MAX(1, letters.count / LETTERS_PER_TYPO) ? typos : -1;
}

void near_matches_add(struct near_matches *matches, const char *name, const char *offer) {
    struct suggestion *best = matches->best, own = {.distance = distance_to(matches->wanted, name)};
    if (own.distance < 0)
        return;
    utf8_copy(own.text, sizeof own.text, offer);
    for (size_t i = 0; i < matches->count; i++)
        if (strcmp(best[i].text, own.text) == 0)
            return;
    size_t place = matches->count;
    for (; place && best[place - 1].distance > own.distance; place--)
        best[place] = best[place - 1];
    best[place] = own;
    matches->count += matches->count < SUGGESTIONS_MAX;
}

void near_matches_offer(const struct near_matches *matches, struct error *error) {
    if (!matches->count || !error)
        return;
    SCOPED(buffer) text = {0};
    buffer_printf(&text, "%s; did you mean '%s'", error->text, matches->best[0].text);
    for (size_t i = 1; i < matches->count; i++)
        buffer_printf(&text, "%s'%s'", i + 1 < matches->count ? ", " : " or ",
                      matches->best[i].text);
    if (!text.failed)
        error_set(error, "%s?", buffer_text(&text));
}

void suggest_near_matches(struct db *db, sqlite3_stmt *names, const char *wanted,
                          struct error *error) {
    struct near_matches matches = {.wanted = wanted};
    while (db_next(db, names))
        near_matches_add(&matches, db_text(names, 0), db_text(names, 1));
    near_matches_offer(&matches, error);
}
