#include "daemon/findings/regions.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

#define ALL_REASONS (~0u)

/* The modules that do FLOP work at or under one path. The root's path is empty. */
struct region {
    char path[SITE_MODULE_MAX + 1];
    size_t workers;
    unsigned shared_reasons; /* a bit for each reason that all of them have */
    bool is_mixed;           /* one of them has several reasons */
};

static bool is_one_reason(unsigned reasons) {
    return (reasons & (reasons - 1)) == 0;
}

/* An evaluation loop outside autocast runs the modules that training runs inside it, and is still
 * one fault. But a single module with mixed work is better told by its lines. */
static bool is_taken_in(const struct region *region, enum reason reason) {
    return (region->shared_reasons & 1u << reason) && (region->workers > 1 || !region->is_mixed);
}

static int compare_regions(const void *left, const void *right) {
    return strcmp(((const struct region *)left)->path, ((const struct region *)right)->path);
}

static bool is_root_name(const char *module) {
    return *module == '(';
}

/* Takes `region` one step down towards `module`. False once it is there. */
static bool descend(struct region *region, const char *module) {
    size_t length = strlen(region->path);
    if (is_root_name(module) || !module[length])
        return false;
    length += 1 + strcspn(module + length + 1, ".");
    return snprintf(region->path, sizeof region->path, "%.*s", (int)length, module) <=
           SITE_MODULE_MAX;
}

static struct region *find_region(const struct regions *regions, const struct region *wanted) {
    struct region **found = tfind(wanted, &regions->modules, compare_regions);
    return found ? *found : NULL;
}

static struct region *add_region(struct regions *regions, const struct region *blank) {
    struct region *region = malloc(sizeof *region);
    if (region) {
        *region = *blank;
        if (tsearch(region, &regions->modules, compare_regions))
            return region;
    }
    free(region);
    regions->failed = true;
    return NULL;
}

static void add_worker(struct regions *regions, const char *module, unsigned reasons) {
    struct region blank = {.shared_reasons = ALL_REASONS};
    do {
        struct region *region = find_region(regions, &blank);
        if (!region && !(region = add_region(regions, &blank)))
            return;
        region->workers++;
        region->shared_reasons &= reasons;
        region->is_mixed |= !is_one_reason(reasons);
    } while (descend(&blank, module));
}

static unsigned reasons_of_flops(struct parts parts) {
    unsigned reasons = 0;
    for (size_t i = 0; i < parts.count; i++)
        if (op_class_has_flops(parts.items[i].op_class))
            reasons |= 1u << parts.items[i].cause.reason;
    return reasons;
}

/* Work outside any module has only its lines to tell its faults apart. So it joins the root only if
 * all of it has the reason that the whole model has, and it never keeps the root from being one. */
static void add_outside_work(struct regions *regions, unsigned reasons) {
    const struct region *root = find_region(regions, &(struct region){0});
    if (!is_one_reason(reasons) || !(reasons & (root ? root->shared_reasons : ALL_REASONS)))
        return;
    regions->outside_reasons = reasons;
    add_worker(regions, "", root ? root->shared_reasons : reasons);
}

void regions_build(struct regions *regions, struct parts parts) {
    unsigned outside = 0;
    parts_sort(parts, parts_compare_modules);
    while (parts.count) {
        const struct parts own = parts_take_alike(&parts, parts_compare_modules);
        const char *module = own.items->module;
        unsigned reasons = reasons_of_flops(own);
        if (strcmp(module, MODULE_NOT_SEEN) == 0)
            continue;
        if (is_root_name(module))
            regions->root_name = regions->root_name ? "" : module;
        if (!*module)
            outside = reasons;
        else if (reasons)
            add_worker(regions, module, reasons);
    }
    add_outside_work(regions, outside);
    if (!regions->root_name)
        regions->root_name = "";
}

static const char *name_of(const struct regions *regions, const struct region *region) {
    return *region->path ? region->path : regions->root_name;
}

const char *regions_find(const struct regions *regions, const char *module, enum reason reason) {
    if (!*module && !(regions->outside_reasons & 1u << reason))
        return NULL;
    const struct region *best = NULL;
    struct region wanted = {0};
    do {
        const struct region *region = find_region(regions, &wanted);
        if (!region || (best && region->workers < best->workers))
            break;
        if (is_taken_in(region, reason))
            best = region;
    } while (descend(&wanted, module));
    return best ? name_of(regions, best) : NULL;
}

const char *regions_ancestor(const struct regions *regions, const char *module, size_t depth) {
    struct region wanted = {0};
    while (depth && descend(&wanted, module))
        depth--;
    const struct region *region = depth ? NULL : find_region(regions, &wanted);
    return region ? name_of(regions, region) : module;
}

void regions_free(struct regions *regions) {
    tdestroy(regions->modules, free);
}
