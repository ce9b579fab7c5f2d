#include "daemon/pages.h"

#include <fnmatch.h>

#include "common/base.h"
#include "common/embed.h"

#define HTML "text/html; charset=utf-8"
#define CSS "text/css; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"
#define SVG "image/svg+xml"

/* Each is served at its path below web/. */
#define OPEN_FILES(X)                                                                              \
    X(icon_svg, SVG, "icon.svg")                                                                   \
    X(layout_css, CSS, "style/layout.css")                                                         \
    X(theme_css, CSS, "style/theme.css")                                                           \
    X(sign_in_js, SCRIPT, "sign_in.js")
#define WEB_FILES(X)                                                                               \
    X(data_css, CSS, "style/data.css")                                                             \
    X(phone_css, CSS, "style/phone.css")                                                           \
    X(app_js, SCRIPT, "app.js")                                                                    \
    X(lib_address, SCRIPT, "lib/address.js")                                                       \
    X(lib_api, SCRIPT, "lib/api.js")                                                               \
    X(lib_csv, SCRIPT, "lib/csv.js")                                                               \
    X(lib_dom, SCRIPT, "lib/dom.js")                                                               \
    X(lib_format, SCRIPT, "lib/format.js")                                                         \
    X(lib_modules, SCRIPT, "lib/modules.js")                                                       \
    X(lib_work, SCRIPT, "lib/work.js")                                                             \
    X(widgets_chart, SCRIPT, "widgets/chart.js")                                                   \
    X(widgets_chart_config, SCRIPT, "widgets/chart_config.js")                                     \
    X(widgets_columns, SCRIPT, "widgets/columns.js")                                               \
    X(widgets_controls, SCRIPT, "widgets/controls.js")                                             \
    X(widgets_filters, SCRIPT, "widgets/filters.js")                                               \
    X(widgets_findings, SCRIPT, "widgets/findings.js")                                             \
    X(widgets_layout, SCRIPT, "widgets/layout.js")                                                 \
    X(widgets_names, SCRIPT, "widgets/names.js")                                                   \
    X(widgets_shares, SCRIPT, "widgets/shares.js")                                                 \
    X(widgets_table, SCRIPT, "widgets/table.js")                                                   \
    X(pages_compare, SCRIPT, "pages/compare.js")                                                   \
    X(pages_compare_findings, SCRIPT, "pages/compare_findings.js")                                 \
    X(pages_compare_ops, SCRIPT, "pages/compare_ops.js")                                           \
    X(pages_error, SCRIPT, "pages/error.js")                                                       \
    X(pages_history, SCRIPT, "pages/history.js")                                                   \
    X(pages_matrix, SCRIPT, "pages/matrix.js")                                                     \
    X(pages_op, SCRIPT, "pages/op.js")                                                             \
    X(pages_run, SCRIPT, "pages/run.js")                                                           \
    X(pages_run_findings, SCRIPT, "pages/run_findings.js")                                         \
    X(pages_run_gpu, SCRIPT, "pages/run_gpu.js")                                                   \
    X(pages_run_modules, SCRIPT, "pages/run_modules.js")                                           \
    X(pages_run_ops, SCRIPT, "pages/run_ops.js")                                                   \
    X(pages_run_ranks, SCRIPT, "pages/run_ranks.js")                                               \
    X(pages_runs, SCRIPT, "pages/runs.js")                                                         \
    X(pages_trend, SCRIPT, "pages/trend.js")

#define EMBED_WEB_FILE(name, type, path) EMBED_FILE(name, "web/" path);
#define WEB_FILE_PAGE(name, type, path) {"/" path, type, name, PAGE_PART},
#define OPEN_FILE_PAGE(name, type, path) {"/" path, type, name, PAGE_OPEN},

OPEN_FILES(EMBED_WEB_FILE)
WEB_FILES(EMBED_WEB_FILE)
EMBED_FILE(sign_in_html, "web/sign_in.html");
EMBED_FILE(index_html, "web/index.html");
/* The distribution's file, whole: it starts with its licence notice. */
EMBED_FILE(chart_js, CHARTJS);

/* web/app.js chooses the view for each path that has index.html. */
static const struct page pages[] = {{"/", HTML, index_html, PAGE_VIEW},
                                    {"/runs/?*", HTML, index_html, PAGE_VIEW},
                                    {"/trend", HTML, index_html, PAGE_VIEW},
                                    {"/op", HTML, index_html, PAGE_VIEW},
                                    {"/compare", HTML, index_html, PAGE_VIEW},
                                    {"/matrix", HTML, index_html, PAGE_VIEW},
                                    {"/chart.min.js", SCRIPT, chart_js, PAGE_PART},
                                    {PAGE_SIGN_IN, HTML, sign_in_html, PAGE_OPEN},
                                    OPEN_FILES(OPEN_FILE_PAGE) /* and a comma after each */
                                    WEB_FILES(WEB_FILE_PAGE)};

const struct page *page_at(const char *path) {
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        if (fnmatch(pages[i].path, path, 0) == 0)
            return &pages[i];
    return NULL;
}
