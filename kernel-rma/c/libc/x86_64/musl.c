/* Starts musl, which is the C library on x86_64, through the calls that picolibc has for that.

   The thread pointer leads to musl's record of the thread, and the thread-local variables lie below
   it. musl's own start-up code would need a Linux loader's tables, so this calls two of its parts. */
#include "../node.h"
#include "system_calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int __init_tp(void *record);
void __init_libc(char **environment_then_auxiliary_vector, char *name);

/* musl 1.2's record has 200 bytes. */
enum { RECORD_BYTES = 1024 };

/* From the linker script. The address of a size is that size. */
extern char __tdata_source[], __tdata_size[], __tls_size[], __tls_align[];
extern void (*const __preinit_array_start[])(void), (*const __preinit_array_end[])(void);
extern void (*const __init_array_start[])(void), (*const __init_array_end[])(void);

size_t _tls_align(void)
{
    return (size_t)__tls_align;
}

static size_t variable_bytes(void)
{
    return ((size_t)__tls_size + _tls_align() - 1) & -_tls_align();
}

size_t _tls_size(void)
{
    return variable_bytes() + RECORD_BYTES;
}

void _init_tls(void *block)
{
    memset(block, 0, _tls_size());
    memcpy(block, __tdata_source, (size_t)__tdata_size);
}

void _set_tls(void *block)
{
    __rma_accept_system_calls();
    __init_tp((char *)block + variable_bytes());
}

static void call_all(void (*const *function)(void), void (*const *end)(void))
{
    for (; function != end; function++)
        (*function)();
}

void __libc_init_array(void)
{
    static char *empty_lists[3];
    char **variables = environ;
    void *record;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(record));
    /* It also sets an environment and a thread pointer, which are put back. */
    __init_libc(empty_lists, getenv("_"));
    __init_tp(record);
    environ = variables;

    setvbuf(stdout, NULL, _IOLBF, 0);
    /* musl locks a stream only once it knows of a second thread, or the stream has been locked. */
    FILE *const streams[] = {stdin, stdout, stderr};
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++) {
        flockfile(streams[i]);
        funlockfile(streams[i]);
    }
    call_all(__preinit_array_start, __preinit_array_end);
    call_all(__init_array_start, __init_array_end);
}
