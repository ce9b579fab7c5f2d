#include "client/files/export_damage.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/json/json_tree.h"
#include "common/json/read.h"

/* NOLINTBEGIN(misc-no-recursion): JSON_DEPTH_MAX bounds it */

#define RUN_CHECKSUM_KEY "counts_checksum"
#define SCHEME "ampprof-crc32:"

enum { TEXT_SIZE = sizeof SCHEME + 8, MEMBERS_MAX = 16 };

/* What the checksum covers, in its order. Files depend on this table, so it never changes: covering
 * more takes a member of another name, with another SCHEME, beside this one. */
/* clang-format off */
static const struct part {
    const char *keys; /* under which such an object, or a list of them, stands */
    const char *members[MEMBERS_MAX];
} parts[] = {
    {"", {"run", "ops", "by_rank", "by_module", "casts", "native_ops", "gpu", "reasons", "findings",
          "findings_omitted", "missing_ranks", "differing_ranks", "blind_spots"}},
    {"run", {"steps", "processes", "ranks", "world_size", "sampled", "complete", "overhead"}},
    {"ops", {"op", "class", "dtype", "phase", "device", "calls", "flops", "bytes"}},
    {"by_rank", {"rank", "ops"}},
    {"by_module", {"module", "ops"}},
    {"casts", {"from", "to", "calls", "bytes"}},
    {"native_ops", {"op", "dtype", "calls"}},
    {"gpu", {"kernels", "time_ns", "tensor_core", "traced_share", "estimated", "attributed",
             "dropped", "untimed", "rows"}},
    {"rows", {"op", "class", "dtype", "phase", "kernel", "family", "kernel_dtype", "tensor_core",
              "kernels", "time_ns"}},
    {"reasons", {"op", "class", "dtype", "phase", "reason", "calls", "flops", "bytes"}},
    {"findings", {"reason", "op", "module", "modules", "line", "basis", "share", "dtype", "calls",
                  "flops", "bytes", "bytes_per_step"}},
    {"differing_ranks", {"rank", "phase", "basis", "shares", "typical"}},
    {"shares typical", {"other", "fp64", "fp32", "bf16", "fp16", "fp8", "fp4", "int"}},
    {"blind_spots", {"kind"}},
};
/* clang-format on */

static const struct part *part_under(const char *key) {
    for (size_t i = 1; i < COUNT_OF(parts); i++)
        if (text_is_among(key, parts[i].keys))
            return &parts[i];
    return NULL;
}

static uLong add_text(uLong crc, const char *text) {
    return crc32_z(crc, (const Bytef *)text, strlen(text) + 1);
}

static uLong add_word(uLong crc, uint64_t word) {
    word = htole64(word);
    return crc32_z(crc, (const Bytef *)&word, sizeof word);
}

/* As a double, which is all that tools such as jq keep. Calls and kernels are exact. */
static uLong add_number(uLong crc, const cJSON *value) {
    union {
        double number;
        uint64_t bits;
    } as = {json_number(value) + 0.0};
    int64_t count;
    if (as.number >= 0x1p53 && value->string && text_is_among(value->string, "calls kernels"))
        as.bits = cJSON_IsRaw(value) && !text_to_number(value->valuestring, INT64_MAX, &count)
                      ? (uint64_t)count
                      : (uint64_t)fmin(as.number, 0x1p63);
    return add_word(crc, as.bits);
}

/* Readers take each of these as they take a missing member. */
static bool is_nothing(const cJSON *value) {
    return !value || cJSON_IsNull(value) || cJSON_IsFalse(value) ||
           (cJSON_IsArray(value) && !value->child);
}

static int compare_crcs(const void *left, const void *right) {
    return ORDER_OF(*(const uLong *)left, *(const uLong *)right);
}

static uLong add_value(uLong crc, const cJSON *value, const struct part *part);

static uLong add_rows(uLong crc, const cJSON *rows, const struct part *part) {
    SCOPED(buffer) each = {0};
    for (const cJSON *row = rows->child; row; row = row->next)
        buffer_append(&each, &(uLong){add_value(0, row, part)}, sizeof(uLong));
    size_t count = each.size / sizeof(uLong);
    if (count)
        qsort(each.data, count, sizeof(uLong), compare_crcs);
    BUFFER_EACH(const uLong, row, each)
        crc = add_word(crc, *row);
    if (each.failed)
        json_note_failure();
    return add_word(crc, count);
}

static uLong add_value(uLong crc, const cJSON *value, const struct part *part) {
    if (json_is_packed(value)) {
        SCOPED_JSON copy = json_unpack(value);
        return copy ? add_value(crc, copy, part) : crc;
    }
    if (cJSON_IsString(value))
        return add_text(crc, value->valuestring);
    if (cJSON_IsNumber(value) || cJSON_IsRaw(value))
        return add_number(crc, value);
    if (cJSON_IsArray(value))
        return add_rows(crc, value, part);
    for (size_t i = 0; part && part->members[i]; i++) {
        const char *key = part->members[i];
        const cJSON *inner = member(value, key);
        if (!is_nothing(inner))
            crc = add_value(add_text(crc, key), inner,
                            inner->child || json_is_packed(inner) ? part_under(key) : NULL);
    }
    return crc;
}

/* NOLINTEND(misc-no-recursion) */

static int spell_checksum(const cJSON *document, char text[TEXT_SIZE], struct error *error) {
    snprintf(text, TEXT_SIZE, SCHEME "%08" PRIx32, (uint32_t)add_value(0, document, parts));
    return json_failed() ? fail(error, ENOMEM, "out of memory") : 0;
}

int run_checksum_add(cJSON *document, struct error *error) {
    char text[TEXT_SIZE];
    int result = spell_checksum(document, text, error);
    if (result)
        return result;
    cJSON *item = cJSON_AddStringToObject(document, RUN_CHECKSUM_KEY, text);
    if (!item)
        return fail(error, ENOMEM, "out of memory");
    /* The others move behind it, because some builds of cJSON fail to insert into a list. */
    for (cJSON *second; (second = document->child->next) != item;)
        cJSON_AddItemToArray(document, cJSON_DetachItemViaPointer(document, second));
    return 0;
}

int run_checksum_take(cJSON *document, struct error *error) {
    /* Its name or its value gives it away, so that damage to one of them does not switch it off. */
    cJSON *found = NULL;
    for (cJSON *item = document->child; item; item = item->next) {
        bool has_name = strcmp(item->string, RUN_CHECKSUM_KEY) == 0;
        bool has_value = cJSON_IsString(item) && text_starts_with(item->valuestring, SCHEME);
        if (!has_name && !has_value)
            continue;
        if (!has_name || !has_value || found)
            return fail(error, EINVAL,
                        "its checksum, the member \"%.40s\", is damaged or given twice. Export the "
                        "run again",
                        item->string);
        found = item;
    }
    if (!found)
        return -ENOENT;
    char text[TEXT_SIZE];
    int result = spell_checksum(document, text, error);
    if (!result && strcmp(text, found->valuestring) != 0)
        result = fail(error, EINVAL,
                      DAMAGE_FAULT "its counts do not match its checksum" DAMAGE_ADVICE
                                   "delete its \"" RUN_CHECKSUM_KEY "\"");
    cJSON_Delete(cJSON_DetachItemViaPointer(document, found));
    return result;
}
