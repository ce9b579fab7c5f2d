/* Which class an op belongs to, from its name alone. Any thread. Linear time: cache the answer. */
#ifndef COMMON_OP_CLASSES_H
#define COMMON_OP_CLASSES_H

#include "common/vocabulary.h"

/* `name` has its namespace and no overload, as in "aten::addmm". */
enum op_class torch_op_class(const char *name);

#endif
