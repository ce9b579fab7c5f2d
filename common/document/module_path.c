#include "common/document/module_path.h"

#include <string.h>

#define DIGITS "0123456789"

size_t module_part_length(const char *part) {
    return strcspn(part, ".");
}

static bool is_wildcard(const char *part) {
    return part[0] == '*' && (part[1] == '.' || !part[1]);
}

bool module_part_is_index(const char *part) {
    size_t digits = strspn(part, DIGITS);
    return digits ? part[digits] == '.' || !part[digits] : is_wildcard(part);
}

const char *module_part_next(const char *part) {
    const char *dot = strchr(part, '.');
    return dot ? dot + 1 : NULL;
}

/* The end of a part sorts first. */
static int rank_of(char character) {
    return character == '.' ? 0 : (unsigned char)character;
}

static int compare_parts(const char *a, const char *b) {
    while (rank_of(*a) && rank_of(*b)) {
        size_t digits_a = strspn(a, DIGITS), digits_b = strspn(b, DIGITS);
        if (digits_a && digits_b && digits_a != digits_b)
            return digits_a < digits_b ? -1 : 1;
        size_t length = digits_a && digits_b ? digits_a : 1;
        int order = memcmp(a, b, length);
        if (order)
            return order;
        a += length;
        b += length;
    }
    return rank_of(*a) - rank_of(*b);
}

static int compare_folded_parts(const char *a, const char *b) {
    return compare_parts(module_part_is_index(a) ? "*" : a, module_part_is_index(b) ? "*" : b);
}

static int compare_paths(const char *a, const char *b, int (*compare)(const char *, const char *)) {
    for (; a && b && a != b; a = module_part_next(a), b = module_part_next(b)) {
        int order = compare(a, b);
        if (order)
            return order;
    }
    return (a != NULL) - (b != NULL);
}

int module_path_compare(const char *a, const char *b) {
    return compare_paths(a, b, compare_parts);
}

int module_path_compare_folded(const char *a, const char *b) {
    return compare_paths(a, b, compare_folded_parts);
}

bool module_path_is_folded(const char *path) {
    while (path && !is_wildcard(path))
        path = module_part_next(path);
    return path;
}

bool module_path_is_within(const char *path, const char *outer) {
    if (!path || !outer)
        return path == outer;
    for (; path && outer; path = module_part_next(path), outer = module_part_next(outer))
        if (is_wildcard(path) || is_wildcard(outer) ? compare_folded_parts(path, outer)
                                                    : compare_parts(path, outer))
            return false;
    return !outer;
}

static bool all_share_part(const char *const *paths, size_t count, const char *part, size_t depth) {
    for (size_t i = 1; i < count; i++) {
        const char *other = paths[i];
        for (size_t skipped = 0; other && skipped < depth; skipped++)
            other = module_part_next(other);
        if (!other || compare_parts(part, other))
            return false;
    }
    return true;
}

void module_path_fold(struct buffer *out, const char *const *paths, size_t count) {
    size_t depth = 0;
    for (const char *part = paths[0]; part; part = module_part_next(part), depth++) {
        bool differs = module_part_is_index(part) && !all_share_part(paths, count, part, depth);
        buffer_append_text(out, depth ? "." : "");
        buffer_append(out, differs ? "*" : part, differs ? 1 : module_part_length(part));
    }
}
