#include "shim/elf_imports.h"

#include <elf.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/text.h"
#include "shim/libraries.h"
#include "shim/processor/processor.h"

struct library {
    const char *path;
    uintptr_t base;
    const ElfW(Dyn) * dynamic;
    uintptr_t sealed_start, sealed_end; /* the pages that the loader made read-only */
    const ElfW(Sym) * symbols;
    const ElfW(Versym) * versions; /* of each symbol; may be NULL */
    const char *names, *names_end;
    struct {
        const ElfW(Rela) * entries;
        size_t count;
    } tables[2]; /* of calls, and of data */
};

static void *pointer_at(uintptr_t address) {
    return (void *)address; // NOLINT(performance-no-int-to-ptr): ELF holds addresses as integers
}

static uintptr_t page_of(uintptr_t address) {
    return address & ~((uintptr_t)getpagesize() - 1);
}

static int read_segments(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct library *library = data;
    if (strcmp(info->dlpi_name, library->path) != 0)
        return 0;
    library->base = info->dlpi_addr;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = library->base + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            library->dynamic = pointer_at(start);
        if (segment->p_type == PT_GNU_RELRO) {
            library->sealed_start = page_of(start);
            library->sealed_end = page_of(start + segment->p_memsz);
        }
    }
    return 1;
}

static uintptr_t dynamic_value(const struct library *library, int64_t tag) {
    for (const ElfW(Dyn) *entry = library->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc makes these absolute, unless the section is read-only. */
static const void *dynamic_pointer(const struct library *library, int64_t tag) {
    uintptr_t value = dynamic_value(library, tag);
    return pointer_at(value && value < library->base ? library->base + value : value);
}

static bool read_library(struct library *library, const char *path) {
    *library = (struct library){.path = path};
    dl_iterate_phdr(read_segments, library);
    if (!library->dynamic)
        return false;
    library->symbols = dynamic_pointer(library, DT_SYMTAB);
    library->versions = dynamic_pointer(library, DT_VERSYM);
    library->names = dynamic_pointer(library, DT_STRTAB);
    library->names_end = library->names + dynamic_value(library, DT_STRSZ);
    library->tables[0].entries = dynamic_pointer(library, DT_JMPREL);
    library->tables[0].count = dynamic_value(library, DT_PLTRELSZ) / sizeof(ElfW(Rela));
    library->tables[1].entries = dynamic_pointer(library, DT_RELA);
    library->tables[1].count = dynamic_value(library, DT_RELASZ) / sizeof(ElfW(Rela));
    /* Most of a big library's entries come first and name no symbol. */
    size_t relative = dynamic_value(library, DT_RELACOUNT);
    if (relative && relative <= library->tables[1].count) {
        library->tables[1].entries += relative;
        library->tables[1].count -= relative;
    }
    return library->symbols && library->names;
}

struct reference {
    size_t table, index; /* the next entry to look at */
    size_t symbol;
    const char *name;
    uintptr_t slot;
};

static bool next_reference(const struct library *library, struct reference *reference) {
    for (; reference->table < COUNT_OF(library->tables); reference->table++, reference->index = 0) {
        while (reference->index < library->tables[reference->table].count) {
            const ElfW(Rela) *entry =
                &library->tables[reference->table].entries[reference->index++];
            if (!processor_is_import(ELF64_R_TYPE(entry->r_info)))
                continue;
            reference->symbol = ELF64_R_SYM(entry->r_info);
            reference->name = library->names + library->symbols[reference->symbol].st_name;
            reference->slot = library->base + entry->r_offset;
            return true;
        }
    }
    return false;
}

/* Hundreds of thousands of names start alike, so the last letter that must agree is tried first. */
static bool matches(const struct library *library, struct redirect *redirect, const char *name) {
    const char *wanted = redirect->matched ? redirect->matched : redirect->symbol;
    if (!redirect->length)
        redirect->length = strcspn(wanted, "*");
    size_t length = redirect->length;
    return length < (size_t)(library->names_end - name) && name[length - 1] == wanted[length - 1] &&
           (wanted[length] == '*' || !name[length]) && memcmp(name, wanted, length) == 0;
}

static int write_slot(const struct library *library, uintptr_t slot, uintptr_t value) {
    bool is_sealed = slot >= library->sealed_start && slot < library->sealed_end;
    void *page = pointer_at(page_of(slot));
    if (is_sealed && mprotect(page, (size_t)getpagesize(), PROT_READ | PROT_WRITE))
        return -errno;
    __atomic_store_n((uintptr_t *)pointer_at(slot), value, __ATOMIC_RELEASE);
    if (is_sealed)
        mprotect(page, (size_t)getpagesize(), PROT_READ);
    return 0;
}

static bool bind(struct redirect *redirect, const char *name, const char *owner) {
    if (redirect->matched)
        return true;
    /* The slot itself may still hold the lazy binder, which would undo our change. */
    void *original = redirect->original ? library_symbol(owner, name) : NULL;
    if (redirect->original && !original)
        return false;
    if (original)
        memcpy(redirect->original, &original, sizeof original);
    redirect->matched = strdup(name);
    redirect->length = 0;
    return redirect->matched != NULL;
}

int imports_redirect(const char *path, const char *owner, struct redirect *redirects) {
    struct library library;
    int result = read_library(&library, path) ? 0 : -ENOEXEC;
    for (struct reference reference = {0}; !result && next_reference(&library, &reference);)
        for (struct redirect *redirect = redirects; !result && redirect->symbol; redirect++)
            if (matches(&library, redirect, reference.name) &&
                bind(redirect, reference.name, owner))
                result = write_slot(&library, reference.slot,
                                    redirect->variable ? (uintptr_t)redirect->variable
                                                       : (uintptr_t)redirect->replacement);
    return result;
}

/* A job may use a name such as `signal` for a variable or a function of its own. The linker gives a
 * reference to one of libc's a version. */
static bool is_libc_function(const struct library *library, size_t index) {
    const ElfW(Sym) *symbol = &library->symbols[index];
    return symbol->st_shndx == SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           library->versions && library->versions[index] > VER_NDX_GLOBAL;
}

int imports_redirect_chosen(const char *path, enum imports_scope scope,
                            const void *(*choose)(const char *symbol)) {
    struct library library;
    int result = read_library(&library, path) ? 0 : -ENOEXEC;
    for (struct reference reference = {0}; !result && next_reference(&library, &reference);) {
        const void *replacement = choose(reference.name);
        if (replacement && (scope == IMPORTS_ANY || is_libc_function(&library, reference.symbol)))
            result = write_slot(&library, reference.slot, (uintptr_t)replacement);
    }
    return result;
}

static bool refers_to(const struct library *library, struct redirect *redirect) {
    for (struct reference reference = {0}; next_reference(library, &reference);)
        if (matches(library, redirect, reference.name))
            return true;
    return false;
}

const char *imports_find_missing(const char *path, struct redirect *redirects) {
    struct library library;
    bool is_readable = read_library(&library, path);
    for (struct redirect *redirect = redirects; redirect->symbol; redirect++)
        if (redirect->is_required && !(is_readable && refers_to(&library, redirect)))
            return redirect->symbol;
    return NULL;
}

const char *imports_find_needed(const char *path, const char *prefix) {
    struct library library;
    if (!read_library(&library, path))
        return NULL;
    for (const ElfW(Dyn) *entry = library.dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            text_starts_with(library.names + entry->d_un.d_val, prefix))
            return library.names + entry->d_un.d_val;
    return NULL;
}
