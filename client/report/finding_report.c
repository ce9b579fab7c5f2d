#include "client/report/finding_report.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/run/number_text.h"

void finding_write_module(struct buffer *out, const char *module, size_t layers) {
    buffer_append_text(out, or_else(module, ""));
    if (module && layers > 1)
        buffer_printf(out, " \u00d7%zu", layers);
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

void finding_write_source(struct buffer *out, const struct finding *finding) {
    if (!finding->file)
        return;
    buffer_append_text(out, shorten_path(finding->file));
    if (finding->line > 0)
        buffer_printf(out, ":%lld", (long long)finding->line);
    if (finding->caller_file)
        buffer_printf(out, ", called from %s", shorten_path(finding->caller_file));
    if (finding->caller_file && finding->caller_line > 0)
        buffer_printf(out, ":%lld", (long long)finding->caller_line);
}

void finding_write_name(struct buffer *out, const struct finding *finding) {
    buffer_append_text(out, finding->reason);
    if (finding->op)
        buffer_printf(out, ", %s", finding->op);
    buffer_append_text(out, finding->module ? " in " : "");
    finding_write_module(out, finding->module, finding->modules.count);
    buffer_append_text(out, finding->file ? " at " : "");
    finding_write_source(out, finding);
}

void finding_write_share(struct buffer *out, const struct finding *finding) {
    buffer_printf(out, "%s of %s",
                  isnan(finding->share) ? "an unknown share" : label_percent(finding->share).text,
                  label_basis(finding->basis));
}

void change_write(struct buffer *out, const struct precision_change *change) {
    const struct finding place = {or_else(change->reason, ""),
                                  .module = change->module,
                                  .file = change->file,
                                  .line = change->line,
                                  .caller_file = change->caller_file,
                                  .caller_line = change->caller_line};
    buffer_append_text(out, change->text);
    buffer_append_text(out, change->reason ? ": " : change->module || change->file ? "," : "");
    finding_write_name(out, &place);
}
