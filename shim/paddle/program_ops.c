#include "shim/paddle/program_ops.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/rules/paddle_names.h"
#include "shim/attributes.h"
#include "shim/hash_slots.h"
#include "shim/sites/frames.h"
#include "shim/sparse_memory.h"
#include "shim/spread.h"

enum { TABLE_BITS = 19, NEAR_BITS = 12, PROBES_MAX = 24 };

static _Atomic(struct program_op *) table;
static atomic_uint added; /* the clock of `last_run` */

static struct program_op *probed(struct program_op *entries, const void *address, size_t probe) {
    return &entries[probe_slot((uintptr_t)address * SPREAD, probe, NEAR_BITS, TABLE_BITS)];
}

struct program_op *program_op_find(const void *address) {
    struct program_op *entries = table;
    for (size_t probe = 0; entries && probe < PROBES_MAX; probe++) {
        struct program_op *entry = probed(entries, address, probe);
        const void *held = entry->address;
        if (USUALLY(held == address)) {
            atomic_store_explicit(&entry->last_run, added, memory_order_relaxed);
            return entry;
        }
        if (!held)
            break;
    }
    return NULL;
}

static struct program_op *make_table(void) {
    KEEP_ERRNO;
    const size_t size = sizeof(struct program_op) << TABLE_BITS;
    struct program_op *none = NULL, *entries = sparse_memory(size);
    if (entries && !atomic_compare_exchange_strong(&table, &none, entries))
        munmap(entries, size);
    return table;
}

static struct program_op *take_slot(struct program_op *entries, const void *address, uint32_t now) {
    struct program_op *stalest = probed(entries, address, 0);
    for (size_t probe = 0; probe < PROBES_MAX; probe++) {
        struct program_op *entry = probed(entries, address, probe);
        const void *held = NULL;
        if (atomic_compare_exchange_strong(&entry->address, &held, address) || held == address)
            return entry;
        if (now - entry->last_run > now - stalest->last_run)
            stalest = entry;
    }
    stalest->address = address;
    return stalest;
}

struct program_op *program_op_add(const void *address) {
    struct program_op *entries = table ? table : make_table();
    if (!entries)
        return NULL;
    const uint32_t now = ++added;
    struct program_op *entry = take_slot(entries, address, now);
    entry->last_run = now;
    entry->op = NULL;
    entry->made = NULL;
    entry->equation = NULL;
    entry->phase = PHASE_FORWARD;
    entry->traits = 0;
    return entry;
}

struct stack_reading {
    char file[SITE_FILE_MAX + 1], caller[SITE_CALLER_MAX + 1];
    uint32_t line;
    bool is_done, starts_backward;
};

/* A frame reads `  File "PATH", line N, in FUNCTION`, and its source follows as another text. */
static void read_frame(void *context, struct paddle_text text) {
    static const char start[] = "  File \"", middle[] = "\", line ";
    struct stack_reading *reading = context;
    char frame[2 * SITE_FILE_MAX];
    if (reading->is_done || text.length >= sizeof frame)
        return;
    *(char *)mempcpy(frame, text.start, text.length) = '\0';
    char *file = frame + strlen(start);
    char *end = text_starts_with(frame, start) ? strstr(file, middle) : NULL;
    if (!end)
        return;
    reading->starts_backward |= text_ends_with(end, ", in prepare_grad_outputs");
    *end = '\0';
    const uint32_t line = (uint32_t)strtoul(end + strlen(middle), NULL, 10);
    if (!file_is_outside_framework(file))
        return;
    reading->is_done = *file != '<' && !file_is_in_library(file);
    if (!reading->line) {
        utf8_copy(reading->file, sizeof reading->file, file);
        reading->line = line;
    } else if (reading->is_done) {
        snprintf(reading->caller, sizeof reading->caller, "%.*s:%u", SITE_FILE_MAX, file, line);
    }
}

/* A layer's weights are named after it, as linear_3.w_0 is. AMP may add to that name. */
/* NOLINTNEXTLINE(misc-no-recursion): the tree is balanced, and holds an op's few slots */
static struct paddle_text find_owner_of_weight(const struct paddle_slot *slot) {
    if (!slot)
        return (struct paddle_text){"", 0};
    const struct paddle_string *name = slot->variables.begin;
    const char *end = name == slot->variables.end ? NULL : strstr(name->data, ".w_");
    if (name != slot->variables.end && !end)
        end = strstr(name->data, ".b_");
    if (end)
        return (struct paddle_text){name->data, (size_t)(end - name->data)};
    const struct paddle_text left = find_owner_of_weight(slot->left);
    return left.length ? left : find_owner_of_weight(slot->right);
}

static void add_to_path(char path[SITE_MODULE_MAX + 1], struct paddle_text parts) {
    size_t length = strlen(path);
    bool starts_part = true;
    for (size_t i = 0; i < parts.length && length + 2 <= SITE_MODULE_MAX; i++) {
        if (parts.start[i] != '/' && starts_part && length)
            path[length++] = '.';
        starts_part = parts.start[i] == '/';
        if (!starts_part)
            path[length++] = parts.start[i];
    }
    path[length] = '\0';
}

static const struct traced_place *find_place(struct paddle_attributes attributes,
                                             const struct paddle_slots *inputs,
                                             const struct stack_reading *stack) {
    char path[SITE_MODULE_MAX + 1] = "", module[SITE_MODULE_MAX + 1];
    add_to_path(path, paddle_text_attribute(attributes, inputs ? "op_namescope" : "struct_name"));
    if (inputs)
        add_to_path(path, find_owner_of_weight(inputs->root));
    utf8_copy(module, sizeof module, path);
    return texts_keep_place(module, &(struct cause){.op = "",
                                                    .location = {module, stack->file, stack->line},
                                                    .caller = stack->caller});
}

void program_op_describe(struct program_op *entry, struct paddle_attributes attributes,
                         const struct paddle_slots *inputs) {
    KEEP_ERRNO;
    const int32_t role = paddle_legacy_number_attribute(attributes, "op_role");
    entry->phase = paddle_role_phase(role);
    struct stack_reading stack = {0};
    paddle_visit_list_attribute(attributes, "op_callstack", read_frame, &stack);
    entry->made = find_place(attributes, entry->phase == PHASE_OPTIMIZER ? NULL : inputs, &stack);
    entry->traits |= (paddle_role_is_loss(role) ? PROGRAM_OP_MAKES_LOSS : 0) |
                     (stack.starts_backward ? PROGRAM_OP_TAKES_LOSS : 0);

    const struct paddle_text given = paddle_text_attribute(attributes, "equation");
    char equation[128] = "";
    if (given.length && given.length < sizeof equation)
        entry->equation = texts_keep(memcpy(equation, given.start, given.length));
}
