#include "daemon/pages.h"

#include <fnmatch.h>

#include "common/base.h"
#include "common/embed.h"

EMBED_FILE(index_html, "web/index.html");
EMBED_FILE(style_css, "web/style.css");
EMBED_FILE(icon_svg, "web/icon.svg");
EMBED_FILE(app_js, "web/app.js");
EMBED_FILE(api_js, "web/api.js");
EMBED_FILE(format_js, "web/format.js");
EMBED_FILE(widgets_js, "web/widgets.js");
EMBED_FILE(run_js, "web/run.js");
EMBED_FILE(runs_js, "web/runs.js");

#define HTML "text/html; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"

static const struct page pages[] = {
    {"/", HTML, index_html},
    {"/runs/?*", HTML, index_html},
    {"/style.css", "text/css; charset=utf-8", style_css},
    {"/icon.svg", "image/svg+xml", icon_svg},
    {"/app.js", SCRIPT, app_js},
    {"/api.js", SCRIPT, api_js},
    {"/format.js", SCRIPT, format_js},
    {"/widgets.js", SCRIPT, widgets_js},
    {"/run.js", SCRIPT, run_js},
    {"/runs.js", SCRIPT, runs_js},
};

const struct page *page_at(const char *path) {
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        if (fnmatch(pages[i].path, path, 0) == 0)
            return &pages[i];
    return NULL;
}
