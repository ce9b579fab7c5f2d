/* A run's modules as a tree, in which each holds the work of all that is in it.
 * The names point into the run's document, which must outlive the tree. */
#ifndef CLIENT_MODULE_TREE_H
#define CLIENT_MODULE_TREE_H

#include "common/buffer.h"
#include "common/document/coverage.h"

/* At this depth, the rest of a path is one name. */
enum { MODULE_DEPTH_MAX = 64 };

struct module_node {
    const char *name; /* one part of a path; NULL for the root, and for work outside any module */
    size_t name_length;
    struct module_node *parent, *first_child, *last_child, *next; /* in natural order */
    struct coverage coverage;
    uint32_t reasons;  /* a bit for the enum reason of each finding in this very module */
    struct buffer ops; /* private */

    /* After folding, a layer that others are like holds their work too, and they are gone. */
    struct buffer indexes; /* of them all, as "0-2, 4"; empty if it is alone */
    size_t layers;         /* how many they are, with itself */
};

/* The root, whose children are the outermost modules. NULL if memory ran out. */
struct module_node *module_tree_build(const cJSON *document);

/* Folds the sibling layers that have the same modules, ops, dtypes and findings. False if memory
 * ran out. */
bool module_tree_fold(struct module_node *root);

void module_tree_free(struct module_node *root);

#endif
