/* The C library's functions that programs use on their buffers. The linker's --wrap sends the
 * program's calls here, and newer versions of Clang call the first three under names of their own.
 * This is part of instrument.c. targets/tools/cc/src/check.rs lists the same functions. */

#include <dlfcn.h>
#include <malloc.h>
#include <printf.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define WRAPPER(result, name, parameters) \
    result __real_##name parameters;      \
    result __wrap_##name parameters
#define ALSO_AS_TSAN(name) \
    extern __typeof__(__wrap_##name) __tsan_##name __attribute__((alias("__wrap_" #name)));
#define COPIES(to, written, from, read) \
    TOUCH(from, read, READ), TOUCH_TOO(to, written, WRITE)

WRAPPER(void *, memcpy, (void *to, const void *from, size_t len)) {
    COPIES(to, len, from, len);
    return __real_memcpy(to, from, len);
}

WRAPPER(void *, memmove, (void *to, const void *from, size_t len)) {
    COPIES(to, len, from, len);
    return __real_memmove(to, from, len);
}

WRAPPER(void *, memset, (void *to, int byte, size_t len)) {
    TOUCH(to, len, WRITE);
    return __real_memset(to, byte, len);
}

ALSO_AS_TSAN(memcpy)
ALSO_AS_TSAN(memmove)
ALSO_AS_TSAN(memset)

WRAPPER(int, memcmp, (const void *a, const void *b, size_t len)) {
    TOUCH(a, len, READ), TOUCH_TOO(b, len, READ);
    return __real_memcmp(a, b, len);
}

WRAPPER(size_t, strlen, (const char *text)) {
    size_t len = __real_strlen(text);
    TOUCH(text, len + 1, READ);
    return len;
}

/* How many bytes of each string a comparison reads. */
static size_t compared(const char *a, const char *b, size_t most) {
    size_t len = 0;
    while (len < most && a[len] == b[len] && a[len])
        len++;
    return len < most ? len + 1 : len;
}

WRAPPER(int, strcmp, (const char *a, const char *b)) {
    size_t len = compared(a, b, SIZE_MAX);
    TOUCH(a, len, READ), TOUCH_TOO(b, len, READ);
    return __real_strcmp(a, b);
}

WRAPPER(int, strncmp, (const char *a, const char *b, size_t most)) {
    size_t len = compared(a, b, most);
    TOUCH(a, len, READ), TOUCH_TOO(b, len, READ);
    return __real_strncmp(a, b, most);
}

WRAPPER(char *, strcpy, (char *to, const char *from)) {
    size_t len = __real_strlen(from) + 1;
    COPIES(to, len, from, len);
    return __real_strcpy(to, from);
}

WRAPPER(char *, strncpy, (char *to, const char *from, size_t len)) {
    COPIES(to, len, from, strnlen(from, len));
    return __real_strncpy(to, from, len);
}

WRAPPER(char *, strcat, (char *to, const char *from)) {
    size_t len = __real_strlen(from) + 1;
    COPIES(to + __real_strlen(to), len, from, len);
    return __real_strcat(to, from);
}

WRAPPER(void, bzero, (void *to, size_t len)) {
    TOUCH(to, len, WRITE);
    __real_bzero(to, len);
}

WRAPPER(void, bcopy, (const void *from, void *to, size_t len)) {
    COPIES(to, len, from, len);
    __real_bcopy(from, to, len);
}

WRAPPER(void, qsort, (void *array, size_t count, size_t size, int (*order)(const void *, const void *))) {
    TOUCH(array, count > 1 ? count * size : 0, WRITE);
    __real_qsort(array, count, size, order);
}

void __real_free(void *);

/* The size of a block of malloc's, or zero if the program has a malloc of its own that does not tell. */
static size_t block_size(void *block) {
    /* Negative until it is known. */
    static _Atomic int tells = -1;
    Dl_info frees, sizes;
    if (tells < 0)
        tells = dladdr((void *)__real_free, &frees) && dladdr((void *)malloc_usable_size, &sizes) &&
                frees.dli_fbase == sizes.dli_fbase;
    return tells ? malloc_usable_size(block) : 0;
}

WRAPPER(void, free, (void *block)) {
    TOUCH(block, block_size(block), WRITE);
    __real_free(block);
}

WRAPPER(void *, realloc, (void *block, size_t len)) {
    /* It may move the block, whether or not it does so in this run. */
    TOUCH(block, block_size(block), WRITE);
    return __real_realloc(block, len);
}

/* C++'s `delete` and `delete[]`, with and without a size. The names are weak, since a C program has
 * none of them. The linker may then leave out a C++ library's too, so their defaults are here. */

#pragma weak __real__ZdlPv
#pragma weak __real__ZdaPv
#pragma weak __real__ZdlPvm
#pragma weak __real__ZdaPvm

/* Whether the blocks of `delete` come from malloc. Those of a program's own operator may not. */
static bool is_standard(void (*delete)(void *)) {
    Dl_info found;
    return !delete || (dladdr((void *)delete, &found) &&
                       (strstr(found.dli_fname, "/libstdc++.") || strstr(found.dli_fname, "/libc++")));
}

#define DELETE(name)                                                          \
    void __real_##name(void *);                                               \
    static void call##name(void *block) {                                     \
        (__real_##name ?: __real__ZdlPv ?: __real_free)(block);               \
    }                                                                         \
    WRAPPER(void, name, (void *block)) {                                      \
        /* Negative until it is known. */                                     \
        static _Atomic int from_malloc = -1;                                  \
        if (from_malloc < 0)                                                  \
            from_malloc = is_standard(__real_##name ?: __real__ZdlPv);        \
        TOUCH(block, from_malloc ? block_size(block) : 0, WRITE);             \
        call##name(block);                                                    \
    }                                                                         \
    WRAPPER(void, name##m, (void *block, size_t len)) {                       \
        TOUCH(block, block ? len : 0, WRITE);                                 \
        __real_##name##m ? __real_##name##m(block, len) : call##name(block);  \
    }

DELETE(_ZdlPv)
DELETE(_ZdaPv)

WRAPPER(size_t, fread, (void *to, size_t size, size_t count, FILE *file)) {
    size_t done = __real_fread(to, size, count, file);
    TOUCH(to, size * done, WRITE);
    return done;
}

WRAPPER(size_t, fwrite, (const void *from, size_t size, size_t count, FILE *file)) {
    TOUCH(from, size * count, READ);
    return __real_fwrite(from, size, count, file);
}

WRAPPER(char *, fgets, (char *to, int most, FILE *file)) {
    char *line = __real_fgets(to, most, file);
    TOUCH(to, line ? __real_strlen(line) + 1 : 0, WRITE);
    return line;
}

WRAPPER(int, puts, (const char *text)) {
    TOUCH(text, __real_strlen(text) + 1, READ);
    return __real_puts(text);
}

WRAPPER(int, fputs, (const char *text, FILE *file)) {
    TOUCH(text, __real_strlen(text) + 1, READ);
    return __real_fputs(text, file);
}

/* Notes the first byte of each string that a format prints. A precision may keep the rest unread. */
static void touch_strings(uintptr_t site, const char *format, va_list arguments) {
    enum { MOST = 32 };
    int types[MOST] = {0};
    size_t count = strstr(format, ".*s") ? 0 : parse_printf_format(format, MOST, types);
    for (size_t i = 0; i < count && i < MOST; i++) {
        if (types[i] == PA_STRING)
            touch_in(site, site, va_arg(arguments, char *), 1, READ);
        else if (types[i] == (PA_DOUBLE | PA_FLAG_LONG_DOUBLE))
            (void)va_arg(arguments, long double);
        else if (types[i] == PA_DOUBLE)
            (void)va_arg(arguments, double);
        else /* On a 64-bit processor, an integer or a pointer takes the same room as this. */
            (void)va_arg(arguments, long);
    }
}

/* The body of a function like printf, which leaves the value of `call` in `len`. */
#define FORMAT(call)                        \
    va_list arguments;                      \
    va_start(arguments, format);            \
    touch_strings(SITE, format, arguments); \
    va_end(arguments);                      \
    va_start(arguments, format);            \
    int len = call;                         \
    va_end(arguments)

WRAPPER(int, printf, (const char *format, ...)) {
    FORMAT(vprintf(format, arguments));
    return len;
}

WRAPPER(int, fprintf, (FILE *file, const char *format, ...)) {
    FORMAT(vfprintf(file, format, arguments));
    return len;
}

WRAPPER(int, sprintf, (char *to, const char *format, ...)) {
    FORMAT(vsprintf(to, format, arguments));
    TOUCH_TOO(to, (size_t)len + 1, WRITE);
    return len;
}

WRAPPER(int, snprintf, (char *to, size_t most, const char *format, ...)) {
    FORMAT(vsnprintf(to, most, format, arguments));
    TOUCH_TOO(to, (size_t)len + 1 < most ? (size_t)len + 1 : most, WRITE);
    return len;
}

/* A wrong value often ends in one of these two, and its race must still be reported. */

WRAPPER(void, abort, (void)) {
    rma_check_flush();
    __real_abort();
}

WRAPPER(void, __assert_fail, (const char *text, const char *file, unsigned line, const char *in)) {
    rma_check_flush();
    __real___assert_fail(text, file, line, in);
}
