#include "shim/libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>

struct search {
    uintptr_t address;
    const char *part;
    size_t place, skipped;
    const char *found;
};

static int check_address(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            search->address - (library->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            search->found = library->dlpi_name;
    }
    return search->found != NULL;
}

static int check_path(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    if (strstr(library->dlpi_name, search->part))
        search->found = library->dlpi_name;
    return search->found != NULL;
}

/* Not dladdr, which also searches symbols: this runs for every load in every child. */
const char *library_containing(const void *address) {
    struct search search = {.address = (uintptr_t)address};
    dl_iterate_phdr(check_address, &search);
    return search.found;
}

const char *library_matching(const char *part) {
    struct search search = {.part = part};
    dl_iterate_phdr(check_path, &search);
    return search.found;
}

static int check_place(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    if (search->skipped++ == search->place)
        search->found = library->dlpi_name;
    return search->found != NULL;
}

/* One search for each, so that the list's lock is not held while `visit` opens libraries. */
void library_visit_all(void (*visit)(const char *path)) {
    for (size_t place = 0;; place++) {
        struct search search = {.place = place};
        if (!dl_iterate_phdr(check_place, &search))
            return;
        visit(search.found);
    }
}

void *library_symbol(const char *path, const char *name) {
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : RTLD_NEXT;
    void *symbol = library ? dlsym(library, name) : NULL;
    if (!symbol)
        dlerror(); /* or the job would read our failure as its own */
    return symbol;
}
