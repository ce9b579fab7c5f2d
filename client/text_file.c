#include "client/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

enum { CHUNK_SIZE = 1 << 16 };

int text_file_read(const char *path, struct buffer *bytes, struct error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file) {
        int code = errno;
        return fail(error, code, "%s", code == ENOENT ? "there is no such file" : strerror(code));
    }
    char chunk[CHUNK_SIZE];
    while (bytes->size <= TEXT_FILE_MAX && !bytes->failed && !feof(file) && !ferror(file))
        buffer_append(bytes, chunk, fread(chunk, 1, sizeof chunk, file));
    int code = bytes->failed ? ENOMEM : ferror(file) ? errno : 0;
    fclose(file);
    if (code)
        return fail(error, code, "%s", code == EISDIR ? "it is a folder" : strerror(code));
    if (bytes->size > TEXT_FILE_MAX)
        return fail(error, EFBIG, "it is larger than %d MiB", TEXT_FILE_MAX >> 20);
    return 0;
}

static int convert(struct buffer *bytes, size_t skipped, const char *encoding,
                   struct error *error) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail(error, EINVAL, "it is in %s: save it as UTF-8", encoding);
    struct buffer text = {0};
    char *rest = bytes->data + skipped;
    size_t left = bytes->size - skipped;
    bool is_whole = true;
    while (left && is_whole) {
        char chunk[CHUNK_SIZE], *out = chunk;
        size_t room = sizeof chunk;
        is_whole = iconv(converter, &rest, &left, &out, &room) != (size_t)-1 || errno == E2BIG;
        buffer_append(&text, chunk, sizeof chunk - room);
    }
    iconv_close(converter);
    buffer_free(bytes);
    *bytes = text;
    if (text.failed)
        return fail(error, ENOMEM, "out of memory");
    return is_whole ? 0 : fail(error, EINVAL, "it is cut short, or is not valid %s", encoding);
}

int text_file_decode(struct buffer *bytes, struct error *error) {
    /* The last two have no mark, and start with a brace. */
    static const struct {
        const char *encoding, *start;
        size_t start_size, mark_size;
    } forms[] = {{"UTF-8", "\xEF\xBB\xBF", 3, 3},    {"UTF-32LE", "\xFF\xFE\0\0", 4, 4},
                 {"UTF-32BE", "\0\0\xFE\xFF", 4, 4}, {"UTF-16LE", "\xFF\xFE", 2, 2},
                 {"UTF-16BE", "\xFE\xFF", 2, 2},     {"UTF-16LE", "{\0", 2, 0},
                 {"UTF-16BE", "\0{", 2, 0}};
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (bytes->size >= forms[i].start_size &&
            memcmp(bytes->data, forms[i].start, forms[i].start_size) == 0) {
            result = convert(bytes, forms[i].mark_size, forms[i].encoding, error);
            break;
        }
    }
    if (!result && strlen(buffer_text(bytes)) != bytes->size)
        return fail(error, EINVAL, "it is a binary or compressed file, not text");
    return result;
}
