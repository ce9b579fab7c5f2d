#include "client/base/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"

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

/* The mark gives iconv the byte order. Two bytes become at most three. */
static int convert_utf16(struct buffer *bytes, struct error *error) {
    struct buffer text = {0};
    size_t left = bytes->size, room = left / 2 * 3;
    char *in = bytes->data, *out = buffer_extend(&text, room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        buffer_free(&text);
        return fail(error, EINVAL, "it is in UTF-16: save it as UTF-8");
    }
    bool is_whole = out && iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(converter);
    buffer_free(bytes);
    *bytes = text;
    if (!out)
        return fail(error, ENOMEM, "out of memory");
    bytes->size -= room;
    *out = '\0';
    return is_whole ? 0 : fail(error, EINVAL, "it is cut short, or is not valid UTF-16");
}

bool text_file_has_mark(const char *text) {
    return text_starts_with(text, UTF8_MARK) || text_starts_with(text, "\xFF\xFE") ||
           text_starts_with(text, "\xFE\xFF");
}

int text_file_decode(struct buffer *bytes, struct error *error) {
    const char *text = buffer_text(bytes);
    int result = 0;
    if (text_starts_with(text, UTF8_MARK)) {
        bytes->size -= strlen(UTF8_MARK);
        memmove(bytes->data, text + strlen(UTF8_MARK), bytes->size + 1);
    } else if (text_file_has_mark(text)) {
        result = convert_utf16(bytes, error);
    }
    if (!result && strlen(buffer_text(bytes)) != bytes->size)
        return fail(error, EINVAL,
                    "it is a binary or compressed file, not text in UTF-8 or in UTF-16 with a byte "
                    "order mark");
    return result;
}

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *explanation;
} kinds[] = {
    {SIGNATURE("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"),
     "it holds weights, as a .pdiparams file does; a Paddle program is the .pdmodel or .json file "
     "beside it"},
    {SIGNATURE("\x80"), "it is a Python pickle, as .pdparams, .pdopt and .info files are"},
    {SIGNATURE("\x1F\x8B"), "it is compressed with gzip; unpack it first"},
    {SIGNATURE("\x28\xB5\x2F\xFD"), "it is compressed with zstd; unpack it first"},
    {SIGNATURE("\xFD\x37\x7A\x58\x5A"), "it is compressed with xz; unpack it first"},
    {SIGNATURE("BZh"), "it is compressed with bzip2; unpack it first"},
    {SIGNATURE("PK\3\4"), "it is a zip archive or a PyTorch checkpoint"},
    {SIGNATURE("\x08"), "it looks like an ONNX model"},
    {SIGNATURE("version https://git-lfs"), "it is a Git LFS pointer; 'git lfs pull' gets the file"},
};

const char *foreign_file_explain(const struct buffer *head) {
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (head->size >= kinds[i].size && memcmp(head->data, kinds[i].bytes, kinds[i].size) == 0)
            return kinds[i].explanation;
    return NULL;
}
