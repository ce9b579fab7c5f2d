#include "shim/libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>

/* For the first library that holds `address`, has `part` in its path, or is at `place`, from 1. */
struct search {
    uintptr_t address;
    const char *part;
    size_t place, seen;
    const char *found;
};

static int check(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    bool fits = ++search->seen == search->place ||
                (search->part && strstr(library->dlpi_name, search->part));
    for (size_t i = 0; search->address && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        fits |= segment->p_type == PT_LOAD &&
                search->address - (library->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
    }
    search->found = fits ? library->dlpi_name : NULL;
    return fits;
}

static const char *find(struct search search) {
    dl_iterate_phdr(check, &search);
    return search.found;
}

/* Not dladdr, which also searches symbols: this runs for every load in every child. */
const char *library_containing(const void *address) {
    return find((struct search){.address = (uintptr_t)address});
}

const char *library_matching(const char *part) {
    return find((struct search){.part = part});
}

/* One search for each, so that the list's lock is not held while `visit` opens libraries. */
void library_visit_all(void (*visit)(const char *path)) {
    const char *path;
    for (size_t place = 1; (path = find((struct search){.place = place})); place++)
        visit(path);
}

/* The job would read our failure as its own. */
static void *or_cleared(void *result) {
    if (!result)
        dlerror();
    return result;
}

void *library_symbol(const char *path, const char *name) {
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : RTLD_NEXT;
    return or_cleared(library ? dlsym(library, name) : NULL);
}

void *library_global(const char *name) {
    return or_cleared(dlsym(RTLD_DEFAULT, name));
}

void *library_import(const char *path, const char *name) {
    void *symbol = library_global(name);
    return symbol ? symbol : library_symbol(path, name);
}

bool library_bind(void *place, const void *symbol) {
    memcpy(place, (const void *)&symbol, sizeof symbol);
    return symbol != NULL;
}
