/* Forced into each file of the shim, so that it loads into glibc 2.17 wherever it was built.
 *
 * glibc 2.32 and 2.34 moved these functions into libc under new versions. We ask for them with no
 * version, which finds them in libc, libdl or libpthread. We ask weakly, because an old shell has
 * neither of the last two and must still start. Every framework brings both, and nothing here is
 * called before a framework loads. */
#ifndef SHIM_GLIBC_COMPAT_H
#define SHIM_GLIBC_COMPAT_H

#include <features.h>

#if __GLIBC_PREREQ(2, 32)
#define ANY_VERSION(name) __asm__(".weak " #name "\n.symver " #name "," #name "@")
#else
/* The wheels are built here. Their linker rejects an empty version, and this libc needs none. */
#define ANY_VERSION(name) __asm__(".weak " #name)

/* Zig would take pthread_atfork from libpthread, and so load that into every process. This call is
 * all that it does. The shim is never unloaded, so it needs no handle. */
#include <pthread.h>
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *);
#define pthread_atfork(prepare, parent, child) __register_atfork(prepare, parent, child, NULL)
#endif

ANY_VERSION(dlerror);
ANY_VERSION(dlopen);
ANY_VERSION(dlsym);
ANY_VERSION(pthread_create);
ANY_VERSION(pthread_join);
ANY_VERSION(pthread_mutex_timedlock);
ANY_VERSION(pthread_mutex_trylock);
ANY_VERSION(pthread_once);
ANY_VERSION(pthread_sigmask);

#endif
