#include "client/trace/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "client/display.h"
#include "client/text_file.h"
#include "client/trace/mend.h"
#include "common/text.h"

enum { PIECE_SIZE = 128 << 10, PROGRESS_AFTER = 32 << 20 };

static const char byte_order_mark[] = "\xEF\xBB\xBF";

struct reading {
    struct stream *stream;
    const char *path;
    gzFile file;
    off_t file_size;   /* 0 if there is no progress to show */
    int percent_shown; /* negative before the first */
    uint64_t parsed;   /* bytes */
    uLong crc, adler;
    struct mender mender;
    size_t held; /* bytes at the start of `text` that wait for the next piece */
    char text[MEND_LOOKAHEAD + PIECE_SIZE + 1];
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
    char *piece = reading->text + reading->held;
    int size = gzread(reading->file, piece, PIECE_SIZE), code;
    const char *reason = gzerror(reading->file, &code);
    if (code == Z_ERRNO)
        return fail_errno(error, "cannot read it");
    if (code == Z_BUF_ERROR && size <= 0)
        return fail(error, EIO, "it is cut short: its gzip data ends too soon");
    if (size < 0)
        return fail(error, EIO, "its gzip data is damaged%s", reason + strcspn(reason, ">") + 1);
    piece[size] = '\0';
    reading->crc = crc32(reading->crc, (const Bytef *)piece, (uInt)size);
    reading->adler = adler32(reading->adler, (const Bytef *)piece, (uInt)size);
    struct stream *stream = reading->stream;
    if (!*stream->is_recognised && stream->kept->size <= TEXT_FILE_MAX)
        buffer_append(stream->kept, piece, (size_t)size);
    return size;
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

static int parse_piece(struct reading *reading, size_t piece_size, struct error *error) {
    size_t size = reading->held + piece_size;
    if (!reading->parsed && text_starts_with(reading->text, byte_order_mark))
        memset(reading->text, ' ', strlen(byte_order_mark));
    size_t done = mend(&reading->mender, reading->text, size, !piece_size);
    yajl_status status =
        yajl_parse(reading->stream->parser, (const unsigned char *)reading->text, done);
    if (status != yajl_status_ok)
        return status == yajl_status_error ? refuse_json(reading, error) : -ECANCELED;
    reading->parsed += done;
    reading->held = size - done;
    memmove(reading->text, reading->text + done, reading->held);
    return 0;
}

static int parse_all(struct reading *reading, struct error *error) {
    int size, result;
    do {
        size = read_piece(reading, error);
        result = size < 0 ? size : parse_piece(reading, (size_t)size, error);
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

static void keep_the_rest(struct reading *reading) {
    const struct stream *stream = reading->stream;
    while (!*stream->is_recognised && stream->kept->size <= TEXT_FILE_MAX && !stream->kept->failed)
        if (read_piece(reading, NULL) <= 0)
            return;
}

int stream_read(struct stream *stream, const char *path, struct error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open it");
    struct stat status;
    struct reading reading = {
        .stream = stream,
        .path = path,
        .file_size = isatty(STDERR_FILENO) && fstat(fd, &status) == 0 ? status.st_size : 0,
        .file = gzdopen(fd, "rb"),
        .percent_shown = -1,
    };
    if (!reading.file) {
        close(fd);
        return fail(error, ENOMEM, "out of memory");
    }
    gzbuffer(reading.file, PIECE_SIZE);
    int result = parse_all(&reading, error);
    if (result == -EINVAL)
        keep_the_rest(&reading);
    if (reading.percent_shown >= 0)
        fputs("\r\033[K", stderr);
    gzclose(reading.file);
    stream->digest = (uint64_t)reading.crc << 32 | reading.adler;
    return result;
}
