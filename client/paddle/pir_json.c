#include "client/paddle/pir_json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "client/paddle/program.h"

enum {
    MAIN_OPS_DEPTH = 7,  /* of the array in {"program": {"regions": [{"blocks": [{"ops": [ */
    DEPTH_PER_BLOCK = 6, /* an op, its regions, a region, its blocks, a block and its ops */
    DEPTH_MAX = DEPTH_PER_BLOCK * PROGRAM_NESTING_MAX + 64,
};

struct parse {
    cJSON *root, *open[DEPTH_MAX];
    size_t depth;
    struct buffer key, scratch;
    int (*take)(void *context, const cJSON *op);
    void *context;
    int result; /* why we stopped the parser */
    struct error *error;
};

static const char *terminated(struct buffer *buffer, const void *text, size_t length) {
    buffer_clear(buffer);
    buffer_append(buffer, text, length);
    return buffer_text(buffer);
}

static int add(struct parse *parse, cJSON *item) {
    cJSON *parent = parse->depth ? parse->open[parse->depth - 1] : NULL;
    bool ok = item && !parse->key.failed && !parse->scratch.failed;
    if (ok && !parent)
        parse->root = item;
    else if (ok && cJSON_IsArray(parent))
        ok = cJSON_AddItemToArray(parent, item);
    else if (ok)
        ok = cJSON_AddItemToObject(parent, buffer_text(&parse->key), item);
    if (!ok) {
        cJSON_Delete(item);
        parse->result = fail(parse->error, ENOMEM, "out of memory");
    }
    return ok;
}

static int on_null(void *parse) {
    return add(parse, cJSON_CreateNull());
}

static int on_flag(void *parse, int flag) {
    return add(parse, cJSON_CreateBool(flag));
}

static int on_number(void *context, const char *text, size_t length) {
    struct parse *parse = context;
    return add(parse, cJSON_CreateNumber(strtod(terminated(&parse->scratch, text, length), NULL)));
}

static int on_text(void *context, const unsigned char *text, size_t length) {
    struct parse *parse = context;
    return add(parse, cJSON_CreateString(terminated(&parse->scratch, text, length)));
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    terminated(&((struct parse *)context)->key, text, length);
    return true;
}

static int open_container(struct parse *parse, cJSON *container) {
    if (!add(parse, container))
        return false;
    if (parse->depth == DEPTH_MAX) {
        parse->result = fail(parse->error, E2BIG,
                             "its JSON is nested beyond the limit of %d levels", DEPTH_MAX);
        return false;
    }
    parse->open[parse->depth++] = container;
    return true;
}

static int on_object(void *parse) {
    return open_container(parse, cJSON_CreateObject());
}

static int on_array(void *parse) {
    return open_container(parse, cJSON_CreateArray());
}

static bool has_key(const cJSON *item, const char *key) {
    return item->string && strcmp(item->string, key) == 0;
}

static int on_end(void *context) {
    struct parse *parse = context;
    cJSON *closed = parse->open[--parse->depth];
    if (parse->depth == MAIN_OPS_DEPTH && has_key(parse->open[1], "program") &&
        has_key(parse->open[MAIN_OPS_DEPTH - 1], "ops")) {
        parse->result = parse->take(parse->context, closed);
        cJSON_Delete(cJSON_DetachItemViaPointer(parse->open[MAIN_OPS_DEPTH - 1], closed));
    }
    return !parse->result;
}

static int explain_syntax(yajl_handle parser, const uint8_t *bytes, struct error *error) {
    size_t offset = yajl_get_bytes_consumed(parser), line = 1;
    for (size_t i = 0; i + 1 < offset; i++)
        line += bytes[i] == '\n';
    unsigned char *reason = yajl_get_error(parser, false, NULL, 0);
    const char *text = reason ? (const char *)reason : "";
    error_set(error, "its JSON is damaged at line %zu, byte %zu: %.*s", line, offset,
              (int)strcspn(text, "\n"), text);
    yajl_free_error(parser, reason);
    return -EINVAL;
}

int pir_json_parse(const uint8_t *bytes, size_t size, int (*take)(void *context, const cJSON *op),
                   void *context, cJSON **rest, struct error *error) {
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_flag,
        .yajl_number = on_number,
        .yajl_string = on_text,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    struct parse parse = {.take = take, .context = context, .error = error};
    *rest = NULL;
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &parse);
    if (!parser)
        return fail(error, ENOMEM, "out of memory");
    /* An editor may have saved a layer's name in another encoding, which does us no harm. */
    yajl_config(parser, yajl_dont_validate_strings, true);
    yajl_status status = yajl_parse(parser, bytes, size);
    if (status == yajl_status_error)
        parse.result = explain_syntax(parser, bytes, error);
    else if (status == yajl_status_ok && yajl_complete_parse(parser) && !parse.result)
        parse.result = fail(error, EINVAL, "it is cut short: its JSON is unfinished");
    yajl_free(parser);
    buffer_free(&parse.key);
    buffer_free(&parse.scratch);
    *rest = parse.root;
    return parse.result;
}
