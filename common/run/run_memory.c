/* The memory of a run: its lists and its texts. */
#include <string.h>

#include "common/run/run.h"
#include "common/run/run_fields.h"

enum { TEXT_BLOCK_SIZE = 4000, LIST_STEP = 64 };

struct text_block {
    struct text_block *earlier;
    size_t room;
    char text[];
};

void run_init(struct run *run, unsigned members) {
    fields_clear(&run_type, run);
    run->members = members;
    run->format = RUN_FORMAT;
    run->findings_omitted = 0;
}

void run_free(struct run *run) {
    fields_free(&run_type, run);
    for (struct text_block *block = run->texts, *earlier; block; block = earlier) {
        earlier = block->earlier;
        free(block);
    }
    run_init(run, 0);
}

const char *run_keep(struct run *run, const char *text) {
    if (!text)
        return NULL;
    size_t size = strlen(text) + 1;
    if (!run->texts || run->texts->room < size) {
        size_t room = size > TEXT_BLOCK_SIZE ? size : TEXT_BLOCK_SIZE;
        struct text_block *block = malloc(sizeof *block + room);
        run->failed |= !block;
        if (!block)
            return "";
        *block = (struct text_block){run->texts, room};
        run->texts = block;
    }
    run->texts->room -= size;
    return memcpy(run->texts->text + run->texts->room, text, size);
}

const char *run_keep_buffer(struct run *run, const struct buffer *text) {
    run->failed |= text->failed;
    return run_keep(run, buffer_text(text));
}

void run_append(struct run *run, void *list, const void *item, size_t size) {
    struct any_list own = any_list_at(list);
    /* A list doubles while it is short and then grows in steps, since a run may have thousands. */
    size_t count = own.count;
    if (count < LIST_STEP ? !(count & (count - 1)) : count % LIST_STEP == 0) {
        size_t room = count < LIST_STEP ? 2 * count + !count : count + LIST_STEP;
        if (!(own.items = reallocarray(own.items, room, size))) {
            run->failed = true;
            return;
        }
    }
    memcpy(own.items + own.count++ * size, item, size);
    memcpy(list, &own, sizeof own);
}
