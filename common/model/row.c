#include "common/model/row.h"

#include <string.h>

const char *row_context(bool has_autocast, bool has_gradients) {
    static const char *const names[2][2] = {{"no-grad", ""}, {"autocast no-grad", "autocast"}};
    return names[has_autocast][has_gradients];
}

bool row_context_has_gradients(const char *context) {
    return !strstr(context, "no-grad");
}

const char *row_context_unweighed(const char *context) {
    static const char *const names[2][2] = {{"unweighed no-grad", "unweighed"},
                                            {"unweighed autocast no-grad", "unweighed autocast"}};
    if (strstr(context, ROW_CONTEXT_COMPILED))
        return "unweighed " ROW_CONTEXT_COMPILED;
    return names[strstr(context, "autocast") != NULL][row_context_has_gradients(context)];
}

const struct location nowhere = {"", "", 0};

bool file_is_in_library(const char *file) {
    static const char *const parts[] = {"/site-packages/", "/dist-packages/",
                                        "/lib/python3",    "/lib64/python3",
                                        "/torch/hub/",     "/transformers_modules/"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(file, parts[i]))
            return true;
    return false;
}
