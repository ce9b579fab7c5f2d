/* Forced into each file of the shim, so that it loads into glibc 2.17 wherever it was built.
 *
 * glibc 2.32 and 2.34 moved these functions into libc under new versions. We ask for the old
 * versions, and weakly: an old shell has neither libdl nor libpthread, and must still start. Every
 * framework brings both, and nothing here is called before a framework loads. */
#ifndef SHIM_GLIBC_COMPAT_H
#define SHIM_GLIBC_COMPAT_H

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#if defined(__x86_64__) && defined(__GLIBC__)
#define OLD_SYMBOL(name, version)                                                                  \
    extern __typeof__(name) name __attribute__((weak));                                            \
    __asm__(".symver " #name "," #name "@GLIBC_" version)

OLD_SYMBOL(dlerror, "2.2.5");
OLD_SYMBOL(dlopen, "2.2.5");
OLD_SYMBOL(dlsym, "2.2.5");
OLD_SYMBOL(pthread_create, "2.2.5");
OLD_SYMBOL(pthread_join, "2.2.5");
OLD_SYMBOL(pthread_mutex_timedlock, "2.2.5");
OLD_SYMBOL(pthread_sigmask, "2.2.5");
#endif

#endif
