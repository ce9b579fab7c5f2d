/* What a GPU kernel's name says about it. Names may be mangled, as CUPTI gives them, or demangled,
 * as traces hold them.
 *
 * Any thread; nothing is allocated. Classifying reads the name many times, so do it once for each
 * distinct name and keep the answer. */
#ifndef COMMON_RULES_KERNEL_NAMES_H
#define COMMON_RULES_KERNEL_NAMES_H

#include "common/model/vocabulary.h"

enum { KERNEL_NAME_MAX = 1024 /* bytes that are stored, without the NUL */ };

/* The op of the kernels that the replay of a CUDA graph runs. */
#define KERNEL_GRAPH_OP "CUDA graph"

/* That of the kernels of a compiled graph whose ops were counted. */
#define KERNEL_COMPILED_OP "compiled graph"

static inline bool kernel_op_is_graph(const char *op) {
    return !__builtin_strcmp(op, KERNEL_GRAPH_OP) || !__builtin_strcmp(op, KERNEL_COMPILED_OP);
}

/* Some attention kernels name no dtype, but the kernel that fills their cache of keys and values
 * does. */
enum kv_cache_use { KV_CACHE_UNUSED, KV_CACHE_READS, KV_CACHE_COPIES, KV_CACHE_MAY_CONVERT };

struct kernel_traits {
    const char *family; /* constant text, such as "cublas" */
    enum dtype dtype;   /* of the data that it reads; DTYPE_UNKNOWN if the name does not say */
    enum tensor_core tensor_core;
    enum kv_cache_use kv_cache;
    uint8_t bits; /* the width of its operands, if a mark such as "a8w8" gives it; else 0 */
    bool is_communication;
};

/* Give it the whole name: the telling part can be thousands of bytes in. */
struct kernel_traits kernel_classify(const char *name);

/* The class and the kernel dtype of a row of GPU time. */
struct kernel_labels {
    enum op_class op_class;
    enum dtype kernel_dtype;
};

/* Takes the class and dtype of the op that launched the kernel: CLASS_OTHER and DTYPE_OTHER for a
 * kernel outside any op. */
struct kernel_labels kernel_settle(struct kernel_traits kernel, enum op_class op_class,
                                   enum dtype op_dtype);

/* Writes the name as it is stored: valid UTF-8 and, if it is too long, cut and ended with "..." and
 * a hash of the whole, so that different kernels stay apart. */
void kernel_name_for_storage(char stored[KERNEL_NAME_MAX + 1], const char *name);

#endif
