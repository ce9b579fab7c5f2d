#include "client/paddle/program_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/base/text_file.h"
#include "client/paddle/readers.h"
#include "common/base/text.h"
#include "common/base/user_spelling.h"

enum {
    HEAD_SIZE = 64 << 10,
    LEGACY_FILE_MAX = INT32_MAX, /* protobuf's own limit */
    PIR_FILE_MAX = 512 << 20,    /* two million ops */
    MEMORY_BASE = 8 << 20,
    MEMORY_PER_BYTE = 12, /* real programs need 1 to 4, and one with no attributes at all 9 */
};

static const uint8_t *bytes_of(const struct buffer *content) {
    return (const uint8_t *)buffer_text(content);
}

static bool is_legacy(const struct buffer *content) {
    return legacy_has_signature(bytes_of(content), content->size);
}

/* Judges by the file's start alone, so that gigabytes of weights are not read in vain. */
static int check_head(const struct buffer *content, struct error *error) {
    size_t blanks = strspn(buffer_text(content), " \t\r\n");
    if (blanks == content->size)
        return fail(error, EINVAL, blanks ? "it is empty but for white space" : "it is empty");
    const char *text = buffer_text(content);
    if (text_file_has_mark(text) || text[blanks] == '{' || is_legacy(content))
        return 0;
    const char *explanation = foreign_file_explain(content);
    if (explanation)
        return fail(error, EINVAL, "it is not a Paddle program: %s", explanation);
    return fail(error, EINVAL,
                "it is neither a legacy Paddle program (protobuf) nor a PIR one (JSON)");
}

static int read_content(struct buffer *content, struct program *program, struct error *error) {
    if (is_legacy(content))
        return legacy_read(bytes_of(content), content->size, program, error);
    int result = text_file_decode(content, error);
    return result ? result : pir_read(bytes_of(content), content->size, program, error);
}

int program_parse(struct buffer *content, struct program *program, struct error *error) {
    int result = check_head(content, error);
    if (result)
        return result;
    program->memory_max = MEMORY_BASE + MEMORY_PER_BYTE * content->size;
    result = read_content(content, program, error);
    if (program->memory > program->memory_max)
        result = fail(error, E2BIG,
                      "it holds more values than a program of its size can: they need more memory "
                      "than the limit of %d MiB and %d times the file's size",
                      MEMORY_BASE >> 20, MEMORY_PER_BYTE);
    program->memory_max = 0;
    return result;
}

/* Reads on until the file ends or `content` has at least `enough` bytes. */
static int read_more(int fd, size_t enough, struct buffer *content, struct error *error) {
    char bytes[HEAD_SIZE];
    for (ssize_t size; content->size < enough && (size = read(fd, bytes, sizeof bytes));) {
        if (size < 0)
            return fail_errno(error, "reading failed");
        buffer_append(content, bytes, (size_t)size);
        if (content->failed)
            return fail(error, ENOMEM, "out of memory");
    }
    return 0;
}

static int read_program(int fd, struct program *program, struct error *error) {
    SCOPED(buffer) content = {0};
    int result = read_more(fd, HEAD_SIZE, &content, error);
    if (!result)
        result = check_head(&content, error);
    size_t most = is_legacy(&content) ? LEGACY_FILE_MAX : PIR_FILE_MAX;
    struct stat status;
    bool is_too_large = fstat(fd, &status) == 0 && (size_t)status.st_size > most;
    if (!result && !is_too_large)
        result = read_more(fd, most + 1, &content, error);
    if (!result && (is_too_large || content.size > most))
        result = fail(error, EFBIG, "it is larger than the limit of %s",
                      is_legacy(&content) ? "2 GiB" : "512 MiB");
    if (!result)
        result = program_parse(&content, program, error);
    return result;
}

static int load_file(const char *path, struct program *program, struct error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", path);
    struct error cause;
    int result = read_program(fd, program, &cause);
    close(fd);
    return result ? fail(error, -result, "cannot read %s: %s", path, cause.text) : 0;
}

/* A model's folder also holds weights, and often a configuration in JSON. */
static bool looks_like_program(const char *path) {
    struct stat status;
    int fd =
        stat(path, &status) || !S_ISREG(status.st_mode) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    SCOPED(buffer) head = {0};
    bool is_plausible = !read_more(fd, HEAD_SIZE, &head, NULL) && !check_head(&head, NULL);
    bool found = is_plausible && is_legacy(&head);
    if (is_plausible && !found) {
        text_file_decode(&head, NULL); /* the head may end within a character */
        found = strstr(buffer_text(&head), "\"base_code\"") ||
                strstr(buffer_text(&head), "\"region_0\"");
    }
    close(fd);
    return found;
}

/* Programs that a folder or a prefix could mean. */
struct candidates {
    struct buffer path;  /* of the last one */
    struct buffer names; /* of all, for a message */
    size_t count;
};

static void consider(struct candidates *candidates, const char *start, const char *separator,
                     const char *end) {
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%s%s%s", start, separator, end);
    if (!path.failed && looks_like_program(buffer_text(&path))) {
        buffer_clear(&candidates->path);
        buffer_append_text(&candidates->path, buffer_text(&path));
        buffer_printf(&candidates->names, "%s%s", candidates->count++ ? ", " : "",
                      text_file_name(buffer_text(&path)));
    }
}

/* Hidden files include the copies that editors and macOS leave. */
static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static int search_folder(const char *folder, struct candidates *candidates, struct error *error) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, alphasort);
    if (count < 0)
        return fail_errno(error, "cannot read %s", folder);
    for (int i = 0; i < count; i++) {
        consider(candidates, folder, text_ends_with(folder, "/") ? "" : "/", entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    if (!candidates->count)
        return fail(error, ENOENT,
                    "%s holds no Paddle program: no file in it starts as a .pdmodel, a __model__ "
                    "or a PIR .json does",
                    folder);
    return 0;
}

/* PREFIX.json and PREFIX.pdmodel, with the ending in any letter case. */
static void search_by_prefix(const char *prefix, struct candidates *candidates) {
    const char *stem = text_file_name(prefix);
    SCOPED(buffer) folder = {0};
    buffer_printf(&folder, "%.*s.", (int)(stem - prefix), prefix);
    struct dirent **entries = NULL;
    int count = scandir(buffer_text(&folder), &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *ending = text_starts_with(name, stem) ? name + strlen(stem) : "";
        if (typed_is(ending, ".json") || typed_is(ending, ".pdmodel"))
            consider(candidates, prefix, "", ending);
        free(entries[i]);
    }
    free((void *)entries);
}

int program_load(const char *path, struct program *program, struct error *error) {
    struct candidates candidates = {0};
    struct stat status;
    int result = 0;
    if (stat(path, &status)) {
        search_by_prefix(path, &candidates);
    } else if (S_ISDIR(status.st_mode)) {
        result = search_folder(path, &candidates, error);
    }
    if (!result && candidates.count > 1)
        result = fail(error, EINVAL, "%s could mean %zu programs; name one of them: %s", path,
                      candidates.count, buffer_text(&candidates.names));
    if (!result)
        result = load_file(candidates.count ? buffer_text(&candidates.path) : path, program, error);
    buffer_free(&candidates.path);
    buffer_free(&candidates.names);
    return result;
}
