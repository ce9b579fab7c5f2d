#include "common/run/module_tree.h"

#include <string.h>

#include "common/run/module_path.h"

/* NOLINTBEGIN(misc-no-recursion): MODULE_DEPTH_MAX bounds it */

/* Something to put in the tree: a module's own ops, or a finding. */
struct leaf {
    const char *path;
    op_list ops;
    const struct finding *finding;
};

struct gathering {
    struct buffer leaves;
    const struct finding *finding;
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

static struct buffer sorted_leaves(const struct run *run) {
    struct gathering gathering = {0};
    FOR_EACH(module, run->modules)
        buffer_append(&gathering.leaves, &(struct leaf){module->name, .ops = module->ops},
                      sizeof(struct leaf));
    FOR_EACH(finding, run->findings) {
        gathering.finding = finding;
        finding_any_module(finding, gather_finding, &gathering);
    }
    if (gathering.leaves.size)
        qsort(gathering.leaves.data, gathering.leaves.size / sizeof(struct leaf),
              sizeof(struct leaf), compare_leaves);
    return gathering.leaves;
}

static bool has_name(const struct module_node *node, const char *name, size_t length) {
    if (!node->name || !name)
        return node->name == name;
    return node->name_length == length && memcmp(node->name, name, length) == 0;
}

/* The paths come in order, so only the last child can be the one. */
static struct module_node *enter(struct module_node *parent, const char *path, const char *name,
                                 size_t length) {
    if (parent->last_child && has_name(parent->last_child, name, length))
        return parent->last_child;
    struct module_node *child = malloc(sizeof *child);
    if (!child)
        return NULL;
    *child = (struct module_node){name, length, parent, .layers = 1};
    if (name)
        buffer_append(&child->paths, path, (size_t)(name - path) + length);
    buffer_append(&child->paths, "", 1);
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = child;
    parent->last_child = child;
    return child->paths.failed ? NULL : child;
}

static struct module_node *enter_path(struct module_node *node, const char *path) {
    const char *part = path;
    for (size_t depth = 1; node && part && module_part_next(part) && depth < MODULE_DEPTH_MAX;
         depth++) {
        node = enter(node, path, part, module_part_length(part));
        part = module_part_next(part);
    }
    return node ? enter(node, path, part, part ? strlen(part) : 0) : NULL;
}

static void add_coverage(struct coverage *sum, const struct coverage *part) {
    for (int basis = 0; basis < BASIS_COUNT; basis++)
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            sum->work[basis][dtype] += part->work[basis][dtype];
    sum->product_calls += part->product_calls;
    sum->unweighed_calls += part->unweighed_calls;
    sum->timed_flops += part->timed_flops;
    sum->timed_calls += part->timed_calls;
}

static bool add_leaf(struct module_node *root, const struct leaf *leaf) {
    struct module_node *node = enter_path(root, leaf->path);
    if (!node)
        return false;
    if (leaf->finding)
        node->reasons |= UINT32_C(1) << reason_or_unknown(leaf->finding->reason);
    FOR_EACH(row, leaf->ops)
        buffer_append(&node->ops, row, sizeof *row);
    struct coverage own = {0};
    coverage_add_ops(&own, leaf->ops);
    for (struct module_node *holder = node; holder; holder = holder->parent)
        add_coverage(&holder->coverage, &own);
    return !node->ops.failed;
}

struct module_node *module_tree_build(const struct run *run) {
    SCOPED(buffer) leaves = sorted_leaves(run);
    struct module_node *root = calloc(1, sizeof *root);
    bool is_whole = root && !leaves.failed;
    for (size_t i = 0; is_whole && i < leaves.size / sizeof(struct leaf); i++)
        is_whole = add_leaf(root, (const struct leaf *)leaves.data + i);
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
    buffer_free(&root->paths);
    buffer_free(&root->indexes);
    free(root);
}

static int compare_op_kinds(const struct op_row *a, const struct op_row *b) {
    int order = strcmp(a->op, b->op);
    return order ? order : a->dtype - b->dtype;
}

static int compare_ops(const void *left, const void *right) {
    const struct op_row *a = left, *b = right;
    int order = compare_op_kinds(a, b);
    if (!order)
        order = a->phase != b->phase ? a->phase - b->phase : a->op_class - b->op_class;
    order = order ? order : op_row_is_unweighed(a) - op_row_is_unweighed(b);
    return order ? order : strcmp(a->device, b->device);
}

op_list module_own_ops(struct module_node *node) {
    op_list rows = {(struct op_row *)node->ops.data, node->ops.size / sizeof *rows.items};
    if (!rows.count)
        return rows;
    qsort(rows.items, rows.count, sizeof *rows.items, compare_ops);
    struct op_row *sum = rows.items;
    for (const struct op_row *row = sum + 1; row < rows.items + rows.count; row++) {
        if (compare_ops(sum, row)) {
            *++sum = *row;
            continue;
        }
        sum->calls = row->calls > INT64_MAX - sum->calls ? INT64_MAX : sum->calls + row->calls;
        sum->flops += row->flops;
        sum->bytes += row->bytes;
        sum->time_ns = isnan(sum->time_ns) ? row->time_ns : sum->time_ns + fmax(row->time_ns, 0);
    }
    rows.count = (size_t)(sum - rows.items) + 1;
    node->ops.size = rows.count * sizeof *sum;
    return rows;
}

enum basis module_dtypes_basis(const struct module_node *node, int wanted) {
    int basis = wanted < 0 ? BASIS_CALLS : wanted;
    while (basis < BASIS_CALLS && coverage_total(&node->coverage, basis) == 0)
        basis++;
    return coverage_total(&node->coverage, basis) > 0 ? basis : BASIS_CALLS;
}

void module_write_path(struct buffer *out, const struct module_node *node, bool is_whole) {
    if (is_whole && node->parent->parent) {
        module_write_path(out, node->parent, true);
        buffer_append_text(out, ".");
    }
    if (node->layers > 1)
        buffer_append_text(out, "*");
    else
        buffer_append(out, node->name, node->name_length);
}

/* Appends a text that is the same for modules that are alike, and for no others. */
static void write_shape(struct buffer *out, struct module_node *node) {
    const op_list ops = module_own_ops(node);
    const struct op_row *last = NULL;
    buffer_printf(out, "(%x;", node->reasons);
    FOR_EACH(row, ops) {
        if (!op_row_is_typical_of_module(row) || (last && !compare_op_kinds(last, row)))
            continue;
        buffer_printf(out, "%zu:%s %d;", strlen(row->op), row->op, row->dtype);
        last = row;
    }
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
    buffer_append(&sum->paths, part->paths.data, part->paths.size);
    if (part->ops.size)
        buffer_append(&sum->ops, part->ops.data, part->ops.size);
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
    SCOPED(buffer) list = {0};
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
    return is_whole;
}

bool module_tree_fold(struct module_node *root) {
    bool is_whole = !root->ops.failed && !root->paths.failed && merge_alike_children(root);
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
