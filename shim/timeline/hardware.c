#include "shim/timeline/hardware.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/libraries.h"
#include "shim/recorder.h"

int (*hardware_op_threads)(void);

/* The first processor's lines are enough. Arm's has numbers in place of a name. */
static void write_processor(struct buffer *out) {
    static const struct {
        const char *key, *before, *after;
    } parts[] = {{"\nmodel name", "", ""},
                 {"\ncpu family", " (family ", ""},
                 {"\nmodel\t", ", model ", ")"},
                 {"\nCPU implementer", "Arm (maker ", ""},
                 {"\nCPU part", ", part ", ")"}};
    char text[1024] = "";
    const int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, text, sizeof text - 1) < 0)
        *text = '\0';
    if (fd >= 0)
        close(fd);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *line = strstr(text, parts[i].key), *value = line ? strstr(line, ": ") : NULL;
        if (value)
            buffer_printf(out, "%s%.*s%s", parts[i].before, (int)strcspn(value + 2, "\n"),
                          value + 2, parts[i].after);
    }
}

static int count_threads(void) {
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) ? CPU_SETSIZE
                                                                     : CPU_COUNT(&allowed),
              wanted = hardware_op_threads ? hardware_op_threads() : cores;
    return wanted < cores ? wanted : cores;
}

/* The driver is running by now, and these two calls only read. */
static bool write_cuda_device(struct buffer *out) {
    const char *driver = library_matching("/libcuda.so");
    int (*current)(int *device) = NULL, (*name_of)(char *name, int size, int device) = NULL, device;
    char name[128] = "";
    if (!driver || !library_bind((void *)&current, library_symbol(driver, "cuCtxGetDevice")) ||
        !library_bind((void *)&name_of, library_symbol(driver, "cuDeviceGetName")) ||
        current(&device) || name_of(name, sizeof name - 1, device) || !*name)
        return false;
    buffer_printf(out, ", %s", name);
    return true;
}

static const char *find_accelerator(const struct journal *journal) {
    for (uint32_t i = 0; i < journal->header->row_count; i++) {
        const struct row_key key = journal_row_key(journal, i);
        if (key.kind == ROW_OP && op_class_computes(key.op_class) && strcmp(key.device, "cpu") != 0)
            return key.device;
    }
    return NULL;
}

void hardware_note(void) {
    KEEP_ERRNO;
    const struct journal *journal = recorder_journal();
    SCOPED(buffer) text = {0};
    write_processor(&text);
    const char *host = journal ? journal_find_note(journal, NOTE_HOST) : NULL,
               *accelerator = journal ? find_accelerator(journal) : NULL;
    const int threads = count_threads();
    buffer_printf(&text, "%s, %d thread%s",
                  text.size ? ""
                  : host    ? host
                            : "?",
                  threads, threads == 1 ? "" : "s");
    /* Of a device with no name, only the same host is known to have the same. */
    if (accelerator &&
        !(text_in_list(accelerator, strlen(accelerator), "cuda gpu") && write_cuda_device(&text)))
        buffer_printf(&text, ", %s on %s", accelerator, host ? host : "?");
    if (!text.failed)
        recorder_note(NOTE_HARDWARE, text.data);
}
