/* Remembers what each PIR instruction runs, by its address. Paddle would look that up again each
 * time, by name, among the op's attributes. Any thread, without locks. A crowded entry is lost. */
#ifndef SHIM_PADDLE_INSTRUCTIONS_H
#define SHIM_PADDLE_INSTRUCTIONS_H

#include "shim/paddle/ops.h"

struct instruction_facts {
    struct paddle_op *op;   /* NULL if it runs no kernel */
    uint8_t dtype, backend; /* in Paddle's codes */
};

bool instructions_find(const void *instruction, struct instruction_facts *facts);
void instructions_add(const void *instruction, struct instruction_facts facts);

#endif
