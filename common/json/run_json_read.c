/* Reads a run from JSON and checks it, by the table of its fields. */
#include <errno.h>
#include <string.h>

#include "common/base/text.h"
#include "common/env/time_text.h"
#include "common/json/json.h"
#include "common/json/json_tree.h"
#include "common/json/read.h"
#include "common/json/run_json.h"

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables */

enum { SHOWN_SIZE = 48, TEXT_MAX = 1 << 20, BYTES_PER_VALUE = 10 /* our shortest rows have 12 */ };

struct reader {
    struct run *run;
    enum run_origin origin;
    struct error *error;
};

/* Where a value is, from the inside out. It is spelled out only for a message. */
struct place {
    const struct place *parent; /* NULL for a member of the document itself */
    const char *key;            /* NULL for an element */
    size_t index;
};

static void spell(const struct place *place, struct buffer *out) {
    if (!place)
        return;
    spell(place->parent, out);
    if (place->key)
        buffer_printf(out, "%s%s", place->parent ? "." : "", place->key);
    else
        buffer_printf(out, "[%zu]", place->index);
}

static int refuse(const struct reader *reader, const struct place *place, const char *fault) {
    SCOPED(buffer) path = {0};
    spell(place, &path);
    error_set(reader->error, "%s %s", buffer_text(&path), fault);
    return -EINVAL;
}

static int refuse_value(const struct reader *reader, const struct place *place, const cJSON *value,
                        const char *expected) {
    char shown[SHOWN_SIZE] = "";
    char *json = cJSON_PrintUnformatted(value);
    bool is_cut = json && utf8_copy(shown, sizeof shown, json) < strlen(json);
    cJSON_free(json);
    struct error fault;
    error_set(&fault, "must be %s, not %s%s", expected, shown, is_cut ? "..." : "");
    return refuse(reader, place, fault.text);
}

/* The functions that return bool say whether the value is of its type. */
static bool read_text(const struct reader *reader, const cJSON *value, const char **text) {
    bool is_text = cJSON_IsString(value) && strlen(value->valuestring) <= TEXT_MAX &&
                   (!value->string || strlen(value->string) <= TEXT_MAX);
    *text = is_text ? run_keep(reader->run, value->valuestring) : NULL;
    return is_text;
}

/* The daemon's own sums may pass a bound by their rounding. */
static bool read_number(const struct reader *reader, const struct type *type, const cJSON *value,
                        double *number) {
    *number = json_number(value);
    return reader->origin == FROM_DAEMON || (*number >= type->least && *number <= type->most);
}

static bool read_element(const struct reader *reader, const struct type *type, const cJSON *item,
                         void *into) {
    struct run *run = reader->run;
    const char *text;
    if (type->holding == AS_SHARES) {
        int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, item->string);
        return read_number(reader, type, item, dtype < 0 ? &(double){0} : (double *)into + dtype);
    }
    if (type->holding == AS_NUMBERS) {
        int64_t number = json_whole_number(item);
        RUN_APPEND(run, *(number_list *)into, number);
        return number >= 0 && number <= INT32_MAX;
    }
    if (!read_text(reader, item, &text))
        return false;
    if (type->holding == AS_TEXTS)
        RUN_APPEND(run, *(text_list *)into, text);
    else
        RUN_APPEND(run, *(tag_list *)into, ((struct run_tag){run_keep(run, item->string), text}));
    return true;
}

static bool read_plain(const struct reader *reader, const struct type *type, const cJSON *value,
                       void *into) {
    const char *text = cJSON_GetStringValue(value);
    struct time_span span = {0};
    switch (type->holding) {
    case AS_TEXT:
        return read_text(reader, value, into) && (!type->accepts || type->accepts(text));
    case AS_FLAG:
        *(bool *)into = cJSON_IsTrue(value);
        return cJSON_IsBool(value);
    case AS_MAYBE:
        *(word_index *)into = (word_index)cJSON_IsTrue(value);
        return cJSON_IsBool(value);
    case AS_WORD:
        return (*(word_index *)into =
                    (word_index)vocabulary_find(type->words, type->word_count, text)) >= 0;
    case AS_COUNT:
        return (*(int64_t *)into = json_whole_number(value)) >= 0;
    case AS_TIME:
        if (!text || time_text_parse(text, &span))
            return false;
        *(int64_t *)into = span.first_ms;
        return true;
    case AS_AMOUNT:
    case AS_SHARE:
        return read_number(reader, type, value, into);
    default: {
        bool has_keys = type->holding == AS_SHARES || type->holding == AS_TAGS;
        bool is_right = has_keys ? cJSON_IsObject(value) : cJSON_IsArray(value);
        for (const cJSON *item = value->child; is_right && item; item = item->next)
            is_right = read_element(reader, type, item, into);
        return is_right;
    }
    }
}

static int read_object(const struct reader *reader, const struct type *type, const cJSON *object,
                       const struct place *place, void *into);

static int compare_counts(const void *left, const void *right) {
    return ORDER_OF(*(const int64_t *)left, *(const int64_t *)right);
}

static int check_distinct(const struct reader *reader, const struct type *type,
                          const struct field *field, struct any_list list,
                          const struct place *place) {
    int64_t *values = calloc(list.count + 1, sizeof *values);
    if (!values)
        return fail(reader->error, ENOMEM, "out of memory");
    for (size_t i = 0; i < list.count; i++)
        memcpy(&values[i], list.items + i * type->size + field->at, sizeof *values);
    qsort(values, list.count, sizeof *values, compare_counts);
    struct error fault = {""};
    for (size_t i = 1; !*fault.text && i < list.count; i++)
        if (values[i] == values[i - 1])
            error_set(&fault, "lists %s %lld twice", field->key, (long long)values[i]);
    free(values);
    return *fault.text ? refuse(reader, place, fault.text) : 0;
}

static int read_list(const struct reader *reader, const struct type *type, const cJSON *rows,
                     const struct place *parent, void *list) {
    if (!cJSON_IsArray(rows))
        return refuse_value(reader, parent, rows, type->expected);
    void *item = malloc(type->size);
    int result = item ? 0 : fail(reader->error, ENOMEM, "out of memory");
    struct place place = {.parent = parent};
    for (const cJSON *row = rows->child; !result && row; row = row->next, place.index++) {
        fields_clear(type, item);
        result = read_object(reader, type, row, &place, item);
        run_append(reader->run, list, item, type->size); /* even if it failed, to be freed */
    }
    free(item);
    for (const struct field *field = type->fields; !result && field->key; field++)
        if (field->traits & DISTINCT)
            result = check_distinct(reader, type, field, any_list_at(list), parent);
    return result;
}

static int read_value(const struct reader *reader, const struct type *type, const cJSON *value,
                      const struct place *place, void *into) {
    if (type->holding == AS_OBJECT) {
        if (type->may_be_null)
            *(bool *)into = true;
        return read_object(reader, type, value, place, into);
    }
    if (type->holding != AS_LIST)
        return read_plain(reader, type, value, into)
                   ? 0
                   : refuse_value(reader, place, value, type->expected);
    if (!json_is_packed(value))
        return read_list(reader, type, value, place, into);
    SCOPED_JSON rows = json_parse_exact(value->valuestring);
    return rows ? read_list(reader, type, rows, place, into)
                : fail(reader->error, ENOMEM, "out of memory");
}

static int check_absence(const struct reader *reader, const cJSON *object,
                         const struct field *field, const struct place *place) {
    if (reader->origin == FROM_DAEMON && (field->group || !place->parent))
        return 0;
    /* Damage to an optional member's name would otherwise drop its value in silence. */
    for (const cJSON *other = object->child; other; other = other->next) {
        if (!text_differs_by_a_bit(other->string, field->key))
            continue;
        struct error fault;
        error_set(&fault, "is missing, and \"%s\" looks like its damaged name", other->string);
        return refuse(reader, place, fault.text);
    }
    return field->traits & REQUIRED ? refuse(reader, place, "is missing") : 0;
}

static int read_field(const struct reader *reader, const cJSON *object, const cJSON *value,
                      const struct field *field, const struct place *parent, void *into) {
    const struct place place = {parent, field->key, 0};
    if (field->traits & DERIVED && reader->origin == FROM_FILE)
        return 0;
    if (!value)
        return check_absence(reader, object, field, &place);
    /* Programs disagree on which of the two counts. */
    for (const cJSON *later = value->next; later && reader->origin == FROM_FILE;
         later = later->next)
        if (strcmp(later->string, field->key) == 0)
            return refuse(reader, &place, "is given twice");
    reader->run->members |= field->group;
    if (cJSON_IsNull(value) && !(field->traits & REQUIRED))
        return 0;
    return read_value(reader, field->type, value, &place, (char *)into + field->at);
}

static const struct field *find_field(const struct type *type, const char *key) {
    for (const struct field *field = type->fields; field->key; field++)
        if (strcmp(field->key, key) == 0)
            return field;
    return NULL;
}

static const char *keep_unknown_members(struct run *run, const struct type *type,
                                        const cJSON *object) {
    SCOPED(buffer) text = {0};
    for (const cJSON *item = object->child; item; item = item->next) {
        if (find_field(type, item->string))
            continue;
        buffer_append_text(&text, text.size ? "," : "{");
        json_append(&text, &(cJSON){.type = cJSON_String, .valuestring = item->string});
        buffer_append_text(&text, ":");
        json_append(&text, item);
    }
    if (text.size)
        buffer_append_text(&text, "}");
    run->failed |= text.failed;
    return text.failed ? NULL : run_keep(run, text.data);
}

static int read_object(const struct reader *reader, const struct type *type, const cJSON *object,
                       const struct place *place, void *into) {
    if (!cJSON_IsObject(object))
        return refuse_value(reader, place, object, "an object");
    int result = 0;
    struct as_read as_read = {.is_read = true};
    for (const struct field *field = type->fields; !result && field->key; field++) {
        const cJSON *value = member(object, field->key);
        result = read_field(reader, object, value, field, place, into);
        /* A document may be read in parts, so its own members go by their groups. */
        if (!value && place)
            as_read.absent_fields |= 1u << (field - type->fields);
    }
    if (!result)
        as_read.unknown_members = keep_unknown_members(reader->run, type, object);
    *(struct as_read *)((char *)into + type->as_read_at) = as_read;
    return result;
}

/* NOLINTEND(misc-no-recursion) */

static int check_timeline(point_list timeline, struct error *error) {
    if (timeline.count > TIMELINE_POINTS_MAX)
        return fail(error, EINVAL, "timeline has more than %d points", TIMELINE_POINTS_MAX);
    for (size_t i = 0; i < timeline.count; i++)
        if (timeline.items[i].step <= (i ? timeline.items[i - 1].step : 0))
            return fail(error, EINVAL, "timeline[%zu].step must be above %s", i,
                        i ? "the one before it" : "0");
    return 0;
}

int run_json_read(struct run *run, const cJSON *document, enum run_origin origin,
                  struct error *error) {
    if (!cJSON_IsObject(document))
        return fail(error, EINVAL, "it is not a JSON object");
    int result = read_object(&(struct reader){run, origin, error}, &run_type, document, NULL, run);
    if (!result)
        result = check_timeline(run->timeline, error);
    /* A finding that names no kind is about speed. */
    FOR_EACH(finding, run->findings)
        finding->kind = finding->kind < 0 ? FINDING_SPEED : finding->kind;
    return !result && run->failed ? fail(error, ENOMEM, "out of memory") : result;
}

int run_json_read_fields(struct run *run, const struct type *type, const cJSON *object, void *part,
                         struct error *error) {
    int result = read_object(&(struct reader){run, FROM_DAEMON, error}, type, object, NULL, part);
    return !result && run->failed ? fail(error, ENOMEM, "out of memory") : result;
}

static bool has_key(const cJSON *item, const char *key) {
    return item->string && strcmp(item->string, key) == 0;
}

static int pack_rank_rows(void *context, cJSON *const *path, size_t depth) {
    (void)context;
    if (depth != 3 || !has_key(path[1], "by_rank") || !has_key(path[3], "ops"))
        return 0;
    json_pack(path[3]);
    return JSON_RELEASED;
}

static bool holds_rows(const char *key) {
    const struct field *field = find_field(&run_type, key);
    return field && (field->type->holding == AS_LIST || field->type == &gpu_type);
}

static int check_format(const char *format, struct error *error) {
    if (!text_starts_with(format, RUN_FORMAT_FAMILY))
        return fail(error, EINVAL,
                    "it is not an exported run: it lacks \"format\": \"" RUN_FORMAT "\"");
    if (strcmp(format, RUN_FORMAT) != 0)
        return fail(error, EINVAL,
                    "its format is %.40s, and this ampprof reads only " RUN_FORMAT
                    ": use a newer ampprof",
                    format);
    return 0;
}

int run_json_parse(const char *text, cJSON **document, struct error *error) {
    const struct json_reader reader = {holds_rows, BYTES_PER_VALUE, .on_close = pack_rank_rows};
    int result = json_tree_parse(&reader, text, strlen(text), document, error);
    if (!result && (result = check_format(text_or(*document, "format", ""), error))) {
        cJSON_Delete(*document);
        *document = NULL;
    }
    return result;
}

cJSON *run_json_parse_answer(const char *text) {
    const struct json_reader reader = {.on_close = pack_rank_rows, .allows_any_bytes = true};
    cJSON *document;
    json_tree_parse(&reader, text, strlen(text), &document, NULL);
    return document;
}
