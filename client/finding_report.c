#include "client/finding_report.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/document/label.h"
#include "common/document/read.h"
#include "common/text.h"

void finding_write_module(struct buffer *out, const cJSON *row) {
    int layers = cJSON_GetArraySize(member(row, "modules"));
    buffer_append_text(out, text_or(row, "module", ""));
    if (text_of(row, "module") && layers > 1)
        buffer_printf(out, " \u00d7%d", layers);
}

/* Packages come first, as a virtual environment often lies in the current folder. */
static const char *shorten_path(const char *path) {
    static const char *const package_folders[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < COUNT_OF(package_folders); i++) {
        const char *folder = strstr(path, package_folders[i]);
        if (folder)
            return folder + strlen(package_folders[i]);
    }
    char here[PATH_MAX];
    if (getcwd(here, sizeof here) && text_starts_with(path, here) && path[strlen(here)] == '/')
        return path + strlen(here) + 1;
    return path;
}

void finding_write_source(struct buffer *out, const cJSON *finding) {
    if (!text_of(finding, "file"))
        return;
    buffer_append_text(out, shorten_path(text_of(finding, "file")));
    if (number_of(finding, "line") > 0)
        buffer_printf(out, ":%s", label_count(number_of(finding, "line")).text);
}

void finding_write_name(struct buffer *out, const cJSON *finding) {
    buffer_append_text(out, text_or(finding, "reason", "unknown"));
    if (text_of(finding, "op"))
        buffer_printf(out, ", %s", text_of(finding, "op"));
    buffer_append_text(out, text_of(finding, "module") ? " in " : "");
    finding_write_module(out, finding);
    buffer_append_text(out, text_of(finding, "file") ? " at " : "");
    finding_write_source(out, finding);
}

void finding_write_share(struct buffer *out, const cJSON *finding) {
    double share = number_of(finding, "share");
    buffer_printf(out, "%s of %s", isnan(share) ? "an unknown share" : label_percent(share).text,
                  label_basis(text_or(finding, "basis", "the work")).text);
}
