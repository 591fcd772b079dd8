/* What the node gives to the C library's glue. src/runtime/platform/bare.rs is the other side,
   and for the simulator's few calls sim.rs. */
#ifndef NODE_H
#define NODE_H

#define _GNU_SOURCE
#include <errno.h>
#include <stddef.h>
#include <stdint.h>

/* A program may have its own function of this name. */
#define WEAK __attribute__((weak))

/* An argument or a NAME=VALUE, from 0, or null past the last. Neither may be written. */
const char *__rma_argument(size_t index);
const char *__rma_variable(size_t index);

uint32_t __rma_rank(void);
int __rma_on_first_core(void);
/* Says which thread runs on the first core from now on. They are numbered from 1. */
void __rma_note_thread(size_t id);

/* Standard output, error and input. `bytes` is not null, and has room for `count`. A read waits for
   at least one byte, and gives zero at the end. */
void __rma_write(const void *bytes, size_t count);
void __rma_write_error(const void *bytes, size_t count);
size_t __rma_read(void *bytes, size_t count);
/* Lets other nodes' output follow this node's unfinished line. */
void __rma_flush(void);

/* The launcher's signals, numbered from 0: SIGINT, SIGTERM, SIGUSR1 and SIGUSR2. One that is not
   caught ends the node. The second call says whether one has come since it was last made. */
void __rma_catch_signal(size_t index, int caught);
int __rma_take_signal(size_t index);

#define SECOND UINT64_C(1000000000)

/* Nanoseconds since reset. */
uint64_t __rma_now(void);
void __rma_sleep_until(uint64_t deadline);

/* In the simulator: the program has computed for so long, or has polled and found nothing. */
void __rma_compute(uint64_t nanoseconds);
void __rma_relax(void);

/* From the first core, once: has its timer's interrupt call `tick` every `period` nanoseconds. */
void __rma_start_timer(uint64_t period, void (*tick)(void));

_Noreturn void __rma_exit(uint8_t status);

/* Null if there is no room, or if `align` is not a power of two. */
void *__rma_allocate(size_t size, size_t align);

/* These two end the job unless `block` is allocated. */
size_t __rma_block_size(const void *block);
void __rma_free(void *block);

/* Within the glue. */

/* A thread's variables, as picolibc sets them up. For musl, x86_64/musl.c has these. */
#ifdef __musl__
size_t _tls_size(void), _tls_align(void);
void _init_tls(void *block), _set_tls(void *block);
#elif !defined(KERNEL_RMA_SIM)
#include <picotls.h>
#endif

/* From the first core: starts the tick that delivers signals and ends a thread's turn. */
void __rma_start_ticks(void);
/* Runs the handlers of the launcher's signals that have come. */
void __rma_deliver_signals(void);
/* How many handlers have run on this thread. */
extern __thread volatile unsigned __rma_handlers_run;

static inline int fail(int cause)
{
    errno = cause;
    return -1;
}

#endif
