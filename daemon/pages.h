/* The files of the browser pages, which are built into the daemon. Constant data. */
#ifndef DAEMON_PAGES_H
#define DAEMON_PAGES_H

#define PAGE_SIGN_IN "/sign-in"

enum page_kind {
    PAGE_VIEW, /* what a person opens */
    PAGE_PART, /* what a view loads */
    PAGE_OPEN, /* what it takes to sign in, and so needs no token */
};

struct page {
    const char *path; /* a shell pattern */
    const char *content_type, *content;
    enum page_kind kind;
};

/* NULL if nothing is at `path`. */
const struct page *page_at(const char *path);

#endif
