#include "daemon/near.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "common/buffer.h"
#include "common/row.h"
#include "common/text.h"

enum { SUGGESTIONS_MAX = 3, LETTERS_MAX = 64, LETTERS_PER_TYPO = 3, PART_LETTERS_MIN = 2 };

/* The start of a name, in lower case. */
struct letters {
    uint32_t codes[LETTERS_MAX];
    int count;
};

struct suggestion {
    char name[ROW_NAME_MAX + 1];
    int distance;
};

static struct letters letters_of(const char *text) {
    struct letters letters = {0};
    uint32_t code;
    for (size_t size; *text && letters.count < LETTERS_MAX && (size = utf8_decode(text, &code));
         text += size)
        letters.codes[letters.count++] = code < 0x80 ? (uint32_t)tolower((int)code) : code;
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

void near_suggest(struct db *db, sqlite3_stmt *names, const char *wanted, struct error *error) {
    struct suggestion best[SUGGESTIONS_MAX + 1];
    size_t count = 0;
    while (db_next(db, names)) {
        int distance = distance_to(wanted, db_text(names, 0));
        if (distance < 0)
            continue;
        size_t place = count;
        for (; place && best[place - 1].distance > distance; place--)
            best[place] = best[place - 1];
        best[place].distance = distance;
        utf8_copy(best[place].name, sizeof best[place].name, db_text(names, 1));
        count += count < SUGGESTIONS_MAX;
    }
    if (!count || !error)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%s; did you mean '%s'", error->text, best[0].name);
    for (size_t i = 1; i < count; i++)
        buffer_printf(&text, "%s'%s'", i + 1 < count ? ", " : " or ", best[i].name);
    if (!text.failed)
        error_set(error, "%s?", buffer_text(&text));
    buffer_free(&text);
}
