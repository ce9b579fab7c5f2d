#include "daemon/findings/work_by_cause.h"

#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "common/run/module_path.h"

void amounts_add(struct amounts *sum, struct amounts more) {
    bool is_beyond = sum->calls < 0 || more.calls < 0 || more.calls > INT64_MAX - sum->calls;
    sum->calls = is_beyond ? -1 : sum->calls + more.calls;
    sum->flops += more.flops;
    sum->bytes += more.bytes;
    sum->time_ns += more.time_ns;
}

int amounts_compare(struct amounts a, struct amounts b) {
    int order = ORDER_OF(fmax(b.flops, -1), fmax(a.flops, -1));
    order = order ? order : ORDER_OF(fmax(b.bytes, -1), fmax(a.bytes, -1));
    return order ? order : ORDER_OF(b.calls, a.calls);
}

int parts_compare_modules(const void *left, const void *right) {
    return strcmp(((const struct part *)left)->module, ((const struct part *)right)->module);
}

int parts_compare_cause_modules(const void *left, const void *right) {
    const struct part *a = left, *b = right;
    return module_path_compare(a->cause.location.module, b->cause.location.module);
}

void parts_sort(struct parts parts, comparison_fn_t compare) {
    if (parts.count)
        qsort(parts.items, parts.count, sizeof *parts.items, compare);
}

struct parts parts_take_alike(struct parts *rest, comparison_fn_t compare) {
    struct parts alike = {rest->items, 0};
    for (; rest->count && compare(alike.items, rest->items) == 0; rest->items++, rest->count--)
        alike.count++;
    return alike;
}

struct amounts parts_sum(struct parts parts) {
    struct amounts sum = {0};
    for (size_t i = 0; i < parts.count; i++)
        amounts_add(&sum, parts.items[i].amounts);
    return sum;
}

const char *caller_split(struct run *run, const char *caller, int64_t *line) {
    const char *colon = strrchr(caller, ':');
    if (!colon || text_to_number(colon + 1, UINT32_MAX, line)) {
        *line = -1;
        return NULL;
    }
    SCOPED(buffer) file = {0};
    buffer_append(&file, caller, (size_t)(colon - caller));
    return run_keep_buffer(run, &file);
}
