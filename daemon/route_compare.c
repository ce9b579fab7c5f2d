/* GET /api/v1/compare. */
#include <errno.h>

#include "daemon/api.h"

int route_compare(const struct api_call *call, cJSON *document, struct error *error) {
    (void)call;
    (void)document;
    return fail(error, ENOENT, "not built yet");
}
