/* Turns the types of a PIR file into values. One thread. */
#ifndef CLIENT_PADDLE_PIR_TYPES_H
#define CLIENT_PADDLE_PIR_TYPES_H

#include <cjson/cJSON.h>

#include "client/paddle/program.h"

/* The tensors that one id stands for: one, several for a list, or none for a result that is left
 * out. The memory is the program's. */
struct value_list {
    struct value **items;
    size_t count;
};

/* False if memory ran out. */
bool pir_type_read(const cJSON *type, struct program *program, struct value_list *values);

#endif
