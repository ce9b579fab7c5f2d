#include "common/row.h"

PER_OP const char *row_context(bool has_autocast, bool has_gradients) {
    static const char *const names[2][2] = {{"no-grad", ""}, {"autocast no-grad", "autocast"}};
    return names[has_autocast][has_gradients];
}
