#include "client/trace/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "client/base/display.h"
#include "client/base/text_file.h"
#include "client/trace/expansion_limit.h"
#include "client/trace/repair_json.h"
#include "common/base/text.h"
#include "common/json/json_tree.h"

enum { PIECE_SIZE = 128 << 10, PROGRESS_AFTER = 32 << 20, CONTENT_MAX_GIB = 32 };

struct reading {
    struct stream *stream;
    const char *path;
    gzFile file;
    off_t file_size;       /* 0 if there is no progress to show */
    int percent_shown;     /* negative before the first */
    bool is_regular;       /* a file, and so not without end */
    uint64_t read, parsed; /* bytes */
    struct swelling swelling;
    uLong crc, adler;
    struct json_repair repair;
    struct buffer text; /* read, and not yet parsed */
};

static void show_progress(struct reading *reading) {
    if (!reading->file_size || reading->parsed < PROGRESS_AFTER)
        return;
    int percent = (int)(100.0 * (double)gzoffset(reading->file) / (double)reading->file_size);
    if (percent == reading->percent_shown)
        return;
    reading->percent_shown = percent;
    struct buffer name = {0};
    display_escape(&name, text_file_name(reading->path));
    fprintf(stderr, "\rampprof: %3d%% of %.60s", percent, buffer_text(&name));
    buffer_free(&name);
}

/* Returns the piece's size, which is 0 at the end. */
static int read_piece(struct reading *reading, struct error *error) {
    char *piece = buffer_extend(&reading->text, PIECE_SIZE);
    if (!piece)
        return fail(error, ENOMEM, "out of memory");
    int size = gzread(reading->file, piece, PIECE_SIZE), code;
    const char *reason = gzerror(reading->file, &code);
    if (code == Z_ERRNO)
        return fail_errno(error, "cannot read it");
    if (code == Z_MEM_ERROR)
        return fail(error, ENOMEM, "out of memory");
    if (code == Z_BUF_ERROR && size <= 0)
        return fail(error, EIO, "it is cut short: its gzip data ends too soon");
    if (size < 0)
        return fail(error, EIO, "its gzip data is damaged%s", reason + strcspn(reason, ">") + 1);
    piece[size] = '\0';
    reading->text.size -= PIECE_SIZE - (size_t)size;
    reading->read += (uint64_t)size;
    reading->crc = crc32(reading->crc, (const Bytef *)piece, (uInt)size);
    reading->adler = adler32(reading->adler, (const Bytef *)piece, (uInt)size);
    struct stream *stream = reading->stream;
    if (stream->is_trace)
        return reading->read >> 30 < CONTENT_MAX_GIB
                   ? size
                   : fail(error, EFBIG, "it is larger than the limit of %d GiB", CONTENT_MAX_GIB);
    if (reading->read > TEXT_FILE_MAX)
        return fail(error, EFBIG, "it is larger than %d MiB, the limit for all but traces",
                    TEXT_FILE_MAX >> 20);
    buffer_append(stream->kept, piece, (size_t)size);
    return stream->kept->failed ? fail(error, ENOMEM, "out of memory") : size;
}

/* An export's ranks may well be alike, and it has a limit on its size. */
static int check_swelling(struct reading *reading, size_t piece_size, struct error *error) {
    const struct stream *stream = reading->stream;
    if ((reading->is_regular && gzdirect(reading->file)) ||
        (stream->has_ranks && !stream->is_trace))
        return 0;
    return swelling_check(&reading->swelling, reading->text.data + reading->text.size - piece_size,
                          piece_size, reading->read, gzoffset(reading->file), error);
}

static int refuse_json(const struct reading *reading, struct error *error) {
    yajl_handle parser = reading->stream->parser;
    unsigned char *text = yajl_get_error(parser, false, NULL, 0);
    const char *reason = text ? (const char *)text : "";
    error_set(error, "it is not valid JSON near byte %" PRIu64 " (%.*s)",
              reading->parsed + yajl_get_bytes_consumed(parser), (int)strcspn(reason, ".\n"),
              reason);
    yajl_free_error(parser, text);
    return -EINVAL;
}

static int parse_text(struct reading *reading, bool is_last, struct error *error) {
    struct buffer *text = &reading->text;
    struct json_repair *repair = &reading->repair;
    /* The parser starts an unfinished value over whenever it is fed, so it is fed ever more. */
    if (!is_last && text->size < repair->unfinished &&
        repair->unfinished + text->size <= JSON_TOKEN_MAX)
        return 0;
    if (!reading->parsed && text_starts_with(text->data, UTF8_MARK))
        memset(text->data, ' ', strlen(UTF8_MARK));
    size_t done = json_repair(repair, text->data, text->size, is_last);
    yajl_status status =
        yajl_parse(reading->stream->parser, (const unsigned char *)text->data, done);
    if (status != yajl_status_ok)
        return status == yajl_status_error ? refuse_json(reading, error) : -ECANCELED;
    reading->parsed += done;
    text->size -= done;
    memmove(text->data, text->data + done, text->size);
    if (repair->unfinished > JSON_TOKEN_MAX)
        return fail(error, E2BIG,
                    "near byte %" PRIu64 " it has a string or a number beyond the limit of %d MiB",
                    reading->parsed - repair->unfinished, JSON_TOKEN_MAX >> 20);
    return 0;
}

static int parse_all(struct reading *reading, struct error *error) {
    int size, result;
    do {
        size = read_piece(reading, error);
        result = size < 0 ? size : check_swelling(reading, (size_t)size, error);
        if (!result)
            result = parse_text(reading, !size, error);
        show_progress(reading);
    } while (!result && size);
    if (result)
        return result;
    if (!reading->parsed)
        return fail(error, ENODATA, "it is empty");
    if (yajl_complete_parse(reading->stream->parser) != yajl_status_ok)
        return fail(error, EINVAL,
                    "it is cut short: its JSON ends too soon, after %" PRIu64 " bytes",
                    reading->parsed);
    return 0;
}

/* Returns -EINVAL, for the fault in the JSON, unless it meets a worse one. */
static int keep_the_rest(struct reading *reading, struct error *error) {
    int size;
    do {
        buffer_clear(&reading->text);
        size = read_piece(reading, error);
    } while (size > 0);
    return size ? size : -EINVAL;
}

int stream_read(struct stream *stream, const char *path, struct error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open it");
    struct stat status;
    bool is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    struct reading reading = {
        .stream = stream,
        .path = path,
        .file_size = is_regular && isatty(STDERR_FILENO) ? status.st_size : 0,
        .is_regular = is_regular,
        .file = gzdopen(fd, "rb"),
        .percent_shown = -1,
    };
    if (!reading.file) {
        close(fd);
        return fail(error, ENOMEM, "out of memory");
    }
    gzbuffer(reading.file, PIECE_SIZE);
    int result = parse_all(&reading, error);
    if (result == -EINVAL && !stream->is_trace)
        result = keep_the_rest(&reading, error);
    if (reading.percent_shown >= 0)
        fputs("\r\033[K", stderr);
    gzclose(reading.file);
    buffer_free(&reading.text);
    stream->digest = (uint64_t)reading.crc << 32 | reading.adler;
    return result;
}
