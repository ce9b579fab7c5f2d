#include "client/files/run_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/base/display.h"
#include "client/base/text_file.h"
#include "client/files/export_damage.h"
#include "client/files/export_sums.h"
#include "common/base/id.h"
#include "common/base/text.h"
#include "common/base/user_spelling.h"
#include "common/json/json.h"
#include "common/json/run_json.h"

/* A run to load, and how to measure it. */
struct request {
    struct link *link;
    const char *selector;
    unsigned members;
    struct measure_by by;
};

static int parse_json(struct buffer *bytes, cJSON **document, struct error *error) {
    int result = text_file_decode(bytes, error);
    if (result)
        return result;
    const char *json = buffer_text(bytes);
    char first = json[strspn(json, " \t\r\n")];
    if (!first)
        return fail(error, EINVAL, "it is empty");
    if (first != '{')
        return fail(error, EINVAL,
                    "it is not an exported run: that is JSON, as 'ampprof export' writes it");
    return run_json_parse(json, document, error);
}

int run_file_parse(struct buffer *bytes, struct run *run, struct error *error) {
    cJSON *document = NULL;
    run_init(run, RUN_WHOLE);
    int result = parse_json(bytes, &document, error);
    buffer_free(bytes);
    if (result)
        return result;
    /* An error that names a bad member helps more than a checksum that does not match. */
    struct error mismatch;
    int checked = run_checksum_take(document, &mismatch);
    run_json_mask(document);
    result = run_json_read(run, document, FROM_FILE, error);
    cJSON_Delete(document);
    if (!result && checked)
        result = checked == -ENOENT ? run_sums_check(run, error)
                                    : fail(error, -checked, "%s", mismatch.text);
    return result;
}

static int load_file(const struct request *request, struct run *run, struct error *error) {
    SCOPED(buffer) bytes = {0};
    struct error why;
    int result = text_file_read(request->selector, &bytes, &why);
    if (!result)
        result = run_file_parse(&bytes, run, &why);
    if (result)
        return fail(error, -result, "cannot read %s: %s", request->selector, why.text);
    run_measure(run, request->by);
    /* The change from the previous run was measured another way, and that run is not at hand. */
    if (request->by.dtype >= 0) {
        run->members &= ~(unsigned)WITH_PREVIOUS;
        run->previous.is_known = false;
    }
    return json_failed() || run->failed ? fail(error, ENOMEM, "out of memory") : 0;
}

static int prepare_link(struct link *link, struct error *error) {
    return link->paths.socket[0] ? 0 : link_init(link, error);
}

static int load_stored(const struct request *request, struct run *run, struct error *error) {
    int result = prepare_link(request->link, error);
    if (result)
        return result;
    return link_ask_for_run(request->link, request->selector, request->members, request->by,
                            deadline_in(LINK_TIMEOUT_MS), run, error);
}

/* A file has a name that a stored run may answer to as well. */
static int load_either(const struct request *request, struct run *run, struct error *error) {
    const char *name = request->selector;
    struct error why;
    int from_file = load_file(request, run, error);
    if (!from_file && !prepare_link(request->link, NULL) && !request->link->endpoint.is_remote &&
        access(request->link->paths.database, F_OK) != 0)
        return 0; /* nothing is stored, so no daemon has to start */

    struct run stored = {0};
    int from_store = load_stored(request, &stored, &why);
    if (!from_store && from_file) {
        /* DeepSpeed, for one, leaves a file named `latest` among its checkpoints. */
        say("'%s' is taken as a stored run; the file of that name is not an export", name);
        run_free(run);
        *run = stored;
        return 0;
    }
    int result = from_file;
    if (!from_store)
        result =
            fail(error, EINVAL,
                 "'%s' is both a file and a stored run: write ./%s for the file, or %s for the run",
                 name, name, stored.facts.id);
    else if (from_store != -ENOENT)
        result = fail(error, -from_store, "%s (write ./%s for the file)", why.text, name);
    run_free(&stored);
    return result;
}

static bool may_be_stored(const char *name) {
    return id_is_valid(name) || strchr(name, '@');
}

/* A model or a version may hold any text, so such a name is a file's only if the file exists. */
static bool looks_like_path(const char *name) {
    return *name == '/' || text_starts_with(name, "./") || text_starts_with(name, "../") ||
           typed_ends_with(name, ".json");
}

int run_load(struct link *link, const char *selector, unsigned members, struct measure_by by,
             struct run *run, struct error *error) {
    const struct request request = {link, selector, members, by};
    run_init(run, 0);
    struct stat status;
    bool exists = stat(selector, &status) == 0;
    if (looks_like_path(selector) ? exists || !may_be_stored(selector)
                                  : exists && !may_be_stored(selector))
        return load_file(&request, run, error);
    if (exists && !S_ISDIR(status.st_mode))
        return load_either(&request, run, error);

    struct error why;
    int result = load_stored(&request, run, &why);
    bool may_mean_file = exists || looks_like_path(selector) || !may_be_stored(selector);
    if (result == -ENOENT && may_mean_file)
        return fail(error, ENOENT, "%s; %s", why.text,
                    exists ? "that name is a folder's, not an export's"
                           : "there is no such file either");
    return result ? fail(error, -result, "%s", why.text) : 0;
}
