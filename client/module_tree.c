#include "client/module_tree.h"

#include <string.h>

#include "common/document/compare_findings.h"
#include "common/document/module_path.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"

/* NOLINTBEGIN(misc-no-recursion): MODULE_DEPTH_MAX bounds it */

/* Something to put in the tree: a part of "by_module", or a finding. */
struct leaf {
    const char *path;
    const cJSON *part, *finding;
};

struct op_kind {
    const char *op, *dtype;
};

struct gathering {
    struct buffer leaves;
    const cJSON *finding;
};

static bool gather_finding(void *context, const char *module) {
    struct gathering *gathering = context;
    const struct leaf leaf = {module, .finding = gathering->finding};
    buffer_append(&gathering->leaves, &leaf, sizeof leaf);
    return false;
}

/* Work outside any module comes last. */
static int compare_leaves(const void *left, const void *right) {
    const struct leaf *a = left, *b = right;
    return a->path && b->path ? module_path_compare(a->path, b->path) : !a->path - !b->path;
}

static struct buffer sorted_leaves(const cJSON *document) {
    struct gathering gathering = {0};
    struct leaf leaf = {0};
    cJSON_ArrayForEach(leaf.part, member(document, "by_module")) {
        leaf.path = text_of(leaf.part, "module");
        buffer_append(&gathering.leaves, &leaf, sizeof leaf);
    }
    cJSON_ArrayForEach(gathering.finding, member(document, "findings"))
        finding_any_module(gathering.finding, gather_finding, &gathering);
    if (gathering.leaves.size)
        qsort(gathering.leaves.data, gathering.leaves.size / sizeof leaf, sizeof leaf,
              compare_leaves);
    return gathering.leaves;
}

static bool has_name(const struct module_node *node, const char *name, size_t length) {
    if (!node->name || !name)
        return node->name == name;
    return node->name_length == length && memcmp(node->name, name, length) == 0;
}

/* The paths come in order, so only the last child can be the one. */
static struct module_node *enter(struct module_node *parent, const char *name, size_t length) {
    if (parent->last_child && has_name(parent->last_child, name, length))
        return parent->last_child;
    struct module_node *child = malloc(sizeof *child);
    if (!child)
        return NULL;
    *child = (struct module_node){name, length, parent, .layers = 1};
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = child;
    return parent->last_child = child;
}

static struct module_node *enter_path(struct module_node *node, const char *part) {
    for (size_t depth = 1; node && part && module_part_next(part) && depth < MODULE_DEPTH_MAX;
         depth++) {
        node = enter(node, part, module_part_length(part));
        part = module_part_next(part);
    }
    return node ? enter(node, part, part ? strlen(part) : 0) : NULL;
}

static void add_coverage(struct coverage *sum, const struct coverage *part) {
    for (int basis = 0; basis < BASIS_COUNT; basis++)
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            sum->work[basis][dtype] += part->work[basis][dtype];
}

static bool add_leaf(struct module_node *root, const struct leaf *leaf) {
    struct module_node *node = enter_path(root, leaf->path);
    if (!node)
        return false;
    if (leaf->finding) {
        int reason = vocabulary_find(reason_names, REASON_COUNT, text_of(leaf->finding, "reason"));
        node->reasons |= UINT32_C(1) << (reason > REASON_NONE ? reason : REASON_UNKNOWN);
    }
    const cJSON *row;
    cJSON_ArrayForEach(row, member(leaf->part, "ops")) {
        const struct op_kind kind = {text_or(row, "op", ""), text_or(row, "dtype", "")};
        if (row_is_typical_of_module(row))
            buffer_append(&node->ops, &kind, sizeof kind);
    }
    struct coverage own = {0};
    coverage_add_rows(&own, leaf->part);
    for (struct module_node *holder = node; holder; holder = holder->parent)
        add_coverage(&holder->coverage, &own);
    return !node->ops.failed;
}

struct module_node *module_tree_build(const cJSON *document) {
    struct buffer leaves = sorted_leaves(document);
    struct module_node *root = calloc(1, sizeof *root);
    bool is_whole = root && !leaves.failed;
    for (size_t i = 0; is_whole && i < leaves.size / sizeof(struct leaf); i++)
        is_whole = add_leaf(root, (const struct leaf *)leaves.data + i);
    buffer_free(&leaves);
    if (is_whole)
        return root;
    module_tree_free(root);
    return NULL;
}

void module_tree_free(struct module_node *root) {
    if (!root)
        return;
    for (struct module_node *child = root->first_child, *next; child; child = next) {
        next = child->next;
        module_tree_free(child);
    }
    buffer_free(&root->ops);
    buffer_free(&root->indexes);
    free(root);
}

static int compare_op_kinds(const void *left, const void *right) {
    const struct op_kind *a = left, *b = right;
    int order = strcmp(a->op, b->op);
    return order ? order : strcmp(a->dtype, b->dtype);
}

/* Appends a text that is the same for modules that are alike, and for no others. */
static void write_shape(struct buffer *out, struct module_node *node) {
    struct op_kind *kinds = (struct op_kind *)node->ops.data;
    size_t count = node->ops.size / sizeof *kinds;
    if (count)
        qsort(kinds, count, sizeof *kinds, compare_op_kinds);
    buffer_printf(out, "(%x;", node->reasons);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_op_kinds(&kinds[i - 1], &kinds[i]))
            buffer_printf(out, "%zu:%s %s;", strlen(kinds[i].op), kinds[i].op, kinds[i].dtype);
    for (struct module_node *child = node->first_child; child; child = child->next) {
        buffer_printf(out, "%zu.", child->name_length);
        buffer_append(out, child->name, child->name_length);
        write_shape(out, child);
    }
    buffer_append_text(out, ")");
}

/* One of a module's numbered children. */
struct layer {
    struct module_node *node;
    size_t order;
    struct buffer shape;
};

static bool are_alike(const struct layer *a, const struct layer *b) {
    return strcmp(buffer_text(&a->shape), buffer_text(&b->shape)) == 0;
}

static int compare_layers(const void *left, const void *right) {
    const struct layer *a = left, *b = right;
    int order = strcmp(buffer_text(&a->shape), buffer_text(&b->shape));
    return order ? order : ORDER_OF(a->order, b->order);
}

/* The two have the same shape. */
static void add_work(struct module_node *sum, const struct module_node *part) {
    add_coverage(&sum->coverage, &part->coverage);
    for (sum = sum->first_child, part = part->first_child; sum && part;
         sum = sum->next, part = part->next)
        add_work(sum, part);
}

static bool follows(const struct layer *layer) {
    return strtoull(layer->node->name, NULL, 10) - 1 == strtoull(layer[-1].node->name, NULL, 10);
}

/* The first takes the others' place; they are left with no layers. */
static bool merge_layers(const struct layer *layers, size_t count) {
    struct module_node *first = layers[0].node;
    for (size_t i = 0; i < count; i++) {
        struct module_node *node = layers[i].node;
        bool starts_range = i == 0 || !follows(&layers[i]);
        if (starts_range || i + 1 == count || !follows(&layers[i + 1])) {
            buffer_append_text(&first->indexes, i == 0 ? "" : starts_range ? ", " : "-");
            buffer_append(&first->indexes, node->name, node->name_length);
        }
        if (i > 0)
            add_work(first, node);
        node->layers = i == 0 ? count : 0;
    }
    return !first->indexes.failed;
}

static bool merge_alike_children(struct module_node *parent) {
    struct buffer list = {0};
    for (struct module_node *child = parent->first_child; child; child = child->next)
        if (child->name && module_part_is_index(child->name) && *child->name != '*')
            buffer_append(&list, &(struct layer){child, .order = list.size}, sizeof(struct layer));
    struct layer *layers = (struct layer *)list.data;
    size_t count = list.size / sizeof *layers;
    bool is_whole = !list.failed;
    for (size_t i = 0; i < count; i++) {
        write_shape(&layers[i].shape, layers[i].node);
        is_whole &= !layers[i].shape.failed;
    }
    if (count)
        qsort(layers, count, sizeof *layers, compare_layers);
    for (size_t first = 0, end = 0; is_whole && first < count; first = end) {
        while (end < count && are_alike(&layers[first], &layers[end]))
            end++;
        is_whole = end - first == 1 || merge_layers(layers + first, end - first);
    }
    for (size_t i = 0; i < count; i++)
        buffer_free(&layers[i].shape);
    buffer_free(&list);
    return is_whole;
}

bool module_tree_fold(struct module_node *root) {
    bool is_whole = merge_alike_children(root);
    for (struct module_node **link = &root->first_child, *child; (child = *link);) {
        if (child->layers) {
            is_whole &= module_tree_fold(child);
            root->last_child = child;
            link = &child->next;
        } else {
            *link = child->next;
            module_tree_free(child);
        }
    }
    return is_whole;
}

/* NOLINTEND(misc-no-recursion) */
