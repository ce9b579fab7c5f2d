#include "common/document/run_document.h"

#include <errno.h>
#include <string.h>

#include "common/buffer.h"
#include "common/document/parse.h"
#include "common/document/read.h"
#include "common/document/run_shape.h"
#include "common/text.h"

#define FORMAT_FAMILY "ampprof.run/"
#define FORMAT_NAME FORMAT_FAMILY "1"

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

static int refuse_value(const cJSON *value, const struct shape *shape, const struct place *place,
                        struct error *error) {
    char shown[SHOWN_SIZE] = "";
    char *json = cJSON_PrintUnformatted(value);
    bool is_cut = json && utf8_copy(shown, sizeof shown, json) < strlen(json);
    cJSON_free(json);
    struct error fault;
    error_set(&fault, "must be %s, not %s%s", shape->expected, shown, is_cut ? "..." : "");
    return refuse(place, fault.text, error);
}

static int check(const cJSON *value, const struct shape *shape, const struct place *place,
                 struct error *error);

static int check_field(const cJSON *object, const struct shape_field *field,
                       const struct place *parent, struct error *error) {
    const struct place place = {parent, field->key, 0};
    const cJSON *value = member(object, field->key);
    /* Programs disagree on which of the two counts. */
    for (const cJSON *later = value ? value->next : NULL; later; later = later->next)
        if (strcmp(later->string, field->key) == 0)
            return refuse(&place, "is given twice", error);
    if (!value)
        return field->presence == REQUIRED ? refuse(&place, "is missing", error) : 0;
    if (cJSON_IsNull(value) && field->presence == OPTIONAL)
        return 0;
    return check(value, field->shape, &place, error);
}

static int check(const cJSON *value, const struct shape *shape, const struct place *place,
                 struct error *error) {
    if (shape->accepts)
        return shape->accepts(value) ? 0 : refuse_value(value, shape, place, error);
    if (shape->elements ? !cJSON_IsArray(value) : !cJSON_IsObject(value))
        return refuse_value(value, shape, place, error);
    int result = 0;
    if (shape->fields) {
        for (const struct shape_field *field = shape->fields; !result && field->key; field++)
            result = check_field(value, field, place, error);
        return result;
    }
    struct place inner = {.parent = place};
    for (const cJSON *item = value->child; !result && item; item = item->next, inner.index++) {
        inner.key = item->string;
        result = check(item, shape->elements ? shape->elements : shape->values, &inner, error);
    }
    return result;
}

static int check_document(const cJSON *document, struct error *error) {
    const char *format = text_or(document, "format", "");
    if (!text_starts_with(format, FORMAT_FAMILY))
        return fail(error, EINVAL,
                    "it is not an exported run: it lacks \"format\": \"" FORMAT_NAME "\"");
    if (strcmp(format, FORMAT_NAME) != 0)
        return fail(error, EINVAL,
                    "its format is %.40s, and this ampprof reads only " FORMAT_NAME
                    ": use a newer ampprof",
                    format);
    int result = 0;
    for (const struct shape_field *field = run_shape; !result && field->key; field++)
        result = check_field(document, field, NULL, error);
    return result;
}

int run_document_parse(const char *json, cJSON **document, struct error *error) {
    int result = json_parse_exact(json, document, error);
    if (!result && (result = check_document(*document, error))) {
        cJSON_Delete(*document);
        *document = NULL;
    }
    return result;
}
