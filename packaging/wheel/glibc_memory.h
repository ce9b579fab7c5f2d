/* Forced into each file that Zig compiles. Its runtime has plain copies of these functions, which
 * it would link in place of glibc's faster ones. Only glibc can satisfy a name with a version. */
#ifndef PACKAGING_WHEEL_GLIBC_MEMORY_H
#define PACKAGING_WHEEL_GLIBC_MEMORY_H

#ifdef __x86_64__
#define FROM_GLIBC(name, on_x86) __asm__(".symver " #name "," #name "@GLIBC_" on_x86)
#else
#define FROM_GLIBC(name, on_x86) __asm__(".symver " #name "," #name "@GLIBC_2.17")
#endif

FROM_GLIBC(bcmp, "2.2.5");
FROM_GLIBC(memcmp, "2.2.5");
FROM_GLIBC(memcpy, "2.14");
FROM_GLIBC(memmove, "2.2.5");
FROM_GLIBC(memset, "2.2.5");

#endif
