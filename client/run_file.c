#include "client/run_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/display.h"
#include "client/text_file.h"
#include "common/document/coverage.h"
#include "common/document/json.h"
#include "common/document/read.h"
#include "common/document/run_document.h"
#include "common/id.h"
#include "common/text.h"

/* A run to load, and how to measure it. */
struct request {
    struct link *link;
    const char *selector, *basis, *dtype;
    bool is_whole;
};

int run_file_parse(struct answer *answer, struct error *error) {
    int result = text_file_decode(&answer->message, error);
    if (result)
        return result;
    answer->json = buffer_text(&answer->message);
    char first = answer->json[strspn(answer->json, " \t\r\n")];
    if (!first)
        return fail(error, EINVAL, "it is empty");
    if (first != '{')
        return fail(error, EINVAL,
                    "it is not an exported run: that is JSON, as 'ampprof export' writes it");
    return run_document_parse(answer->json, &answer->document, error);
}

static int read_file(const char *path, struct answer *answer, struct error *error) {
    *answer = (struct answer){0};
    struct error why;
    int result = text_file_read(path, &answer->message, &why);
    if (!result)
        result = run_file_parse(answer, &why);
    return result ? fail(error, -result, "cannot read %s: %s", path, why.text) : 0;
}

static int load_file(const struct request *request, struct answer *answer, struct error *error) {
    struct measure_by by;
    int result = measure_by_parse(&by, request->basis, request->dtype, error);
    if (result || (result = read_file(request->selector, answer, error)))
        return result;
    coverage_refresh(answer->document, by);
    /* It was measured another way, and that run is not at hand. */
    if (request->dtype)
        cJSON_DeleteItemFromObjectCaseSensitive(answer->document, "previous");
    char *json = cJSON_PrintUnformatted(answer->document);
    buffer_clear(&answer->message);
    buffer_append_text(&answer->message, json ? json : "");
    cJSON_free(json);
    answer->json = buffer_text(&answer->message);
    return json_failed() || answer->message.failed ? fail(error, ENOMEM, "out of memory") : 0;
}

static int prepare_link(struct link *link, struct error *error) {
    return link->paths.socket[0] ? 0 : link_init(link, error);
}

static int load_stored(const struct request *request, struct answer *answer, struct error *error) {
    int result = prepare_link(request->link, error);
    if (result)
        return result;
    return (request->is_whole ? link_ask_for_whole_run : link_ask_for_run)(
        request->link, request->selector, request->basis, request->dtype,
        deadline_in(LINK_TIMEOUT_MS), answer, error);
}

/* A file has a name that a stored run may answer to as well. */
static int load_either(const struct request *request, struct answer *answer, struct error *error) {
    const char *name = request->selector;
    struct error why;
    int from_file = load_file(request, answer, error);
    if (!from_file && !prepare_link(request->link, NULL) && !request->link->endpoint.is_remote &&
        access(request->link->paths.database, F_OK) != 0)
        return 0; /* nothing is stored, so no daemon has to start */

    struct answer stored = {0};
    int from_store = load_stored(request, &stored, &why);
    if (!from_store && from_file) {
        /* DeepSpeed, for one, leaves a file named `latest` among its checkpoints. */
        say("'%s' is taken as a stored run; the file of that name is not an export", name);
        answer_free(answer);
        *answer = stored;
        return 0;
    }
    int result = from_file;
    if (!from_store)
        result =
            fail(error, EINVAL,
                 "'%s' is both a file and a stored run: write ./%s for the file, or %s for the run",
                 name, name, text_or(member(stored.document, "run"), "id", "its id"));
    else if (from_store != -ENOENT)
        result = fail(error, -from_store, "%s (write ./%s for the file)", why.text, name);
    answer_free(&stored);
    return result;
}

static bool may_be_stored(const char *name) {
    return id_is_valid(name) || strchr(name, '@');
}

/* A model or a version may hold any text, so such a name is a file's only if the file exists. */
static bool looks_like_path(const char *name) {
    return *name == '/' || text_starts_with(name, "./") || text_starts_with(name, "../") ||
           text_ends_with(name, ".json");
}

static int load(struct request request, struct answer *answer, struct error *error) {
    const char *selector = request.selector;
    *answer = (struct answer){0};
    struct stat status;
    bool exists = stat(selector, &status) == 0;
    if (looks_like_path(selector) ? exists || !may_be_stored(selector)
                                  : exists && !may_be_stored(selector))
        return load_file(&request, answer, error);
    if (exists && !S_ISDIR(status.st_mode))
        return load_either(&request, answer, error);

    struct error why;
    int result = load_stored(&request, answer, &why);
    bool may_mean_file = exists || looks_like_path(selector) || !may_be_stored(selector);
    if (result == -ENOENT && may_mean_file)
        return fail(error, ENOENT, "%s; %s", why.text,
                    exists ? "that name is a folder's, not an export's"
                           : "there is no such file either");
    return result ? fail(error, -result, "%s", why.text) : 0;
}

int run_load(struct link *link, const char *selector, const char *basis, const char *dtype,
             struct answer *answer, struct error *error) {
    return load((struct request){link, selector, basis, dtype, false}, answer, error);
}

int run_load_whole(struct link *link, const char *selector, const char *basis, const char *dtype,
                   struct answer *answer, struct error *error) {
    return load((struct request){link, selector, basis, dtype, true}, answer, error);
}
