#include "common/document/run_document.h"

#include <errno.h>
#include <string.h>

#include "common/buffer.h"
#include "common/document/json.h"
#include "common/document/read.h"
#include "common/document/run_shape.h"
#include "common/text.h"

enum { SHOWN_SIZE = 48 };

/* Where a value is, from the inside out. It is spelled out only for a message. */
struct place {
    const struct place *parent; /* NULL for a member of the document itself */
    const char *key;            /* NULL for an element */
    size_t index;
};

static void spell(const struct place *place, struct buffer *out) {
    if (place->parent)
        spell(place->parent, out);
    if (place->key)
        buffer_printf(out, "%s%s", place->parent ? "." : "", place->key);
    else
        buffer_printf(out, "[%zu]", place->index);
}

static int refuse(const struct place *place, const char *fault, struct error *error) {
    struct buffer path = {0};
    spell(place, &path);
    error_set(error, "%s %s", buffer_text(&path), fault);
    buffer_free(&path);
    return -EINVAL;
}

static int refuse_value(const cJSON *value, const char *expected, const struct place *place,
                        struct error *error) {
    char shown[SHOWN_SIZE] = "";
    char *json = cJSON_PrintUnformatted(value);
    bool is_cut = json && utf8_copy(shown, sizeof shown, json) < strlen(json);
    cJSON_free(json);
    struct error fault;
    error_set(&fault, "must be %s, not %s%s", expected, shown, is_cut ? "..." : "");
    return refuse(place, fault.text, error);
}

static int check_object(const cJSON *object, const struct shape_field *fields,
                        const struct place *place, struct error *error);

static int compare_counts(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return ORDER_OF(a, b);
}

static int check_distinct(const cJSON *rows, const char *key, const struct place *place,
                          struct error *error) {
    size_t count = 0;
    int64_t *values = calloc((size_t)cJSON_GetArraySize(rows) + 1, sizeof *values);
    if (!values)
        return fail(error, ENOMEM, "out of memory");
    for (const cJSON *row = rows->child; row; row = row->next)
        values[count++] = json_count(row, key);
    qsort(values, count, sizeof *values, compare_counts);
    int result = 0;
    for (size_t i = 1; !result && i < count; i++) {
        if (values[i] != values[i - 1])
            continue;
        struct error fault;
        error_set(&fault, "lists %s %lld twice", key, (long long)values[i]);
        result = refuse(place, fault.text, error);
    }
    free(values);
    return result;
}

static int check_rows(const cJSON *rows, const struct shape_field *fields,
                      const struct place *parent, struct error *error) {
    int result = 0;
    struct place place = {.parent = parent};
    for (const cJSON *row = rows->child; !result && row; row = row->next, place.index++)
        result = cJSON_IsObject(row) ? check_object(row, fields, &place, error)
                                     : refuse_value(row, "an object", &place, error);
    for (; !result && fields->key; fields++)
        if (fields->presence == DISTINCT)
            result = check_distinct(rows, fields->key, parent, error);
    return result;
}

static int check_field(const cJSON *object, const struct shape_field *field,
                       const struct place *parent, struct error *error) {
    const struct place place = {parent, field->key, 0};
    const struct shape *shape = field->shape;
    const cJSON *value = member(object, field->key);
    if (!value)
        return field->presence != OPTIONAL ? refuse(&place, "is missing", error) : 0;
    /* Programs disagree on which of the two counts. */
    for (const cJSON *later = value->next; later; later = later->next)
        if (strcmp(later->string, field->key) == 0)
            return refuse(&place, "is given twice", error);
    if (cJSON_IsNull(value) && field->presence == OPTIONAL)
        return 0;
    if (shape->fields && cJSON_IsObject(value))
        return check_object(value, shape->fields, &place, error);
    if (shape->row_fields && cJSON_IsArray(value))
        return check_rows(value, shape->row_fields, &place, error);
    if (shape->accepts && shape->accepts(object, field->key))
        return 0;
    return refuse_value(value, shape->expected, &place, error);
}

static int check_object(const cJSON *object, const struct shape_field *fields,
                        const struct place *place, struct error *error) {
    int result = 0;
    for (; !result && fields->key; fields++)
        result = check_field(object, fields, place, error);
    return result;
}

static int check_document(const cJSON *document, struct error *error) {
    const char *format = text_or(document, "format", "");
    if (!text_starts_with(format, RUN_FORMAT_FAMILY))
        return fail(error, EINVAL,
                    "it is not an exported run: it lacks \"format\": \"" RUN_FORMAT "\"");
    if (strcmp(format, RUN_FORMAT) != 0)
        return fail(error, EINVAL,
                    "its format is %.40s, and this ampprof reads only " RUN_FORMAT
                    ": use a newer ampprof",
                    format);
    return check_object(document, run_shape, NULL, error);
}

static size_t line_of(const char *text, const char *place) {
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

/* cJSON passes any bytes on, ends a string at \u0000, and cannot tell a cut text from a wrong one.
 */
static int scan(const char *text, bool *is_closed, struct error *error) {
    bool in_string = false, escaped = false;
    ptrdiff_t depth = 0;
    for (const char *at = text; *at;) {
        uint32_t code;
        size_t length = utf8_decode(at, &code);
        if (!length && in_string && strnlen(at, 4) < 4 && !strchr(at, '"'))
            break; /* cut within a character */
        if (!length)
            return fail(error, EINVAL, "line %zu is not UTF-8", line_of(text, at));
        if (escaped && text_starts_with(at, "u0000"))
            return fail(error, EINVAL, "line %zu has a NUL character", line_of(text, at));
        if (code == '"' && !escaped)
            in_string = !in_string;
        if (!in_string)
            depth += (code == '{' || code == '[') - (code == '}' || code == ']');
        escaped = in_string && !escaped && code == '\\';
        at += length;
    }
    *is_closed = depth <= 0;
    return 0;
}

static int parse(const char *json, cJSON **document, struct error *error) {
    bool is_closed;
    int result = scan(json, &is_closed, error);
    if (result || (*document = json_parse_exact(json)))
        return result;
    const char *end = json;
    cJSON_Delete(cJSON_ParseWithOpts(json, &end, true));
    if (json_failed())
        return fail(error, ENOMEM, "out of memory");
    return fail(error, EINVAL, "%sline %zu is not valid JSON",
                is_closed ? "" : "it is cut short, or lacks a bracket: ", line_of(json, end));
}

int run_document_parse(const char *json, cJSON **document, struct error *error) {
    *document = NULL;
    int result = parse(json, document, error);
    if (!result && (result = check_document(*document, error))) {
        cJSON_Delete(*document);
        *document = NULL;
    }
    return result;
}
