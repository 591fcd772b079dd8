/* The Linux system calls that musl makes by itself, as for its streams. Each leads to the function
   that the other targets have for it, and any other fails with ENOSYS. */
#include "../node.h"
#include "system_calls.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define EFER 0xc0000080u
#define STAR 0xc0000081u
#define LSTAR 0xc0000082u
#define FLAG_MASK 0xc0000084u
#define FS_BASE 0xc0000100u

static void write_msr(uint32_t number, uint64_t value)
{
    uint32_t low = value, high = value >> 32;
    __asm__ volatile("wrmsr" : : "c"(number), "a"(low), "d"(high) : "memory");
}

/* A stream passes what it has buffered, and then what the program has just written. */
static long write_pieces(int descriptor, const struct iovec *pieces, int count)
{
    if (descriptor != STDOUT_FILENO && descriptor != STDERR_FILENO)
        return fail(EBADF);
    void (*put)(const void *, size_t) = descriptor == STDOUT_FILENO ? __rma_write : __rma_write_error;
    long total = 0;
    for (int i = 0; i < count; i++) {
        if (pieces[i].iov_len != 0)
            put(pieces[i].iov_base, pieces[i].iov_len);
        total += pieces[i].iov_len;
    }
    /* Only `fflush` adds nothing to standard output. */
    if (descriptor == STDOUT_FILENO && count > 0 && pieces[count - 1].iov_len == 0)
        __rma_flush();
    return total;
}

/* A read may give less than was asked for, so one piece is enough. */
static long read_pieces(int descriptor, const struct iovec *pieces, int count)
{
    for (int i = 0; i < count; i++) {
        if (pieces[i].iov_len != 0)
            return read(descriptor, pieces[i].iov_base, pieces[i].iov_len);
    }
    return 0;
}

static long serve(long first, long second, long third, long number)
{
    switch (number) {
    case SYS_read:
        return read(first, (void *)second, third);
    case SYS_readv:
        return read_pieces(first, (const struct iovec *)second, third);
    case SYS_writev:
        return write_pieces(first, (const struct iovec *)second, third);
    case SYS_open:
        return open((const char *)first, second, third);
    case SYS_unlink:
        return unlink((const char *)first);
    case SYS_close:
        return close(first);
    case SYS_lseek:
        return lseek(first, second, third);
    case SYS_clock_gettime:
        return clock_gettime(first, (struct timespec *)second);
    case SYS_futex: /* A wait for a stream's lock may end early. */
        return sched_yield();
    case SYS_exit_group:
        _exit(first);
    default:
        return fail(ENOSYS);
    }
}

__attribute__((used)) static long system_call(long first, long second, long third, long number)
{
    static int last_thread_id;
    /* musl makes these two before it has an `errno`. */
    if (number == SYS_arch_prctl) {
        write_msr(FS_BASE, second);
        return 0;
    }
    /* Relaxed: the ids only have to differ. */
    if (number == SYS_set_tid_address)
        return __atomic_add_fetch(&last_thread_id, 1, __ATOMIC_RELAXED);

    int kept = errno;
    long result = serve(first, second, third, number);
    result = result < 0 ? -errno : result;
    errno = kept;
    return result;
}

/* The caller is in ring 0 too, and its stack serves. It keeps its red zone, and every register but
   `rax`, `r11` and `rcx`, which has the address to go on at. */
void __rma_system_call(void);
__asm__(
    ".pushsection .text.__rma_system_call, \"ax\"\n"
    "__rma_system_call:\n"
    "    lea -128(%rsp), %rsp\n"
    "    .irp register, rcx, rdx, rsi, rdi, r8, r9, r10, rbp\n"
    "        push %\\register\n"
    "    .endr\n"
    "    mov %rsp, %rbp\n"
    "    sub $512, %rsp\n"
    "    and $-16, %rsp\n"
    "    fxsave64 (%rsp)\n"
    "    mov %rax, %rcx\n"
    "    call system_call\n"
    "    fxrstor64 (%rsp)\n"
    "    mov %rbp, %rsp\n"
    "    .irp register, rbp, r10, r9, r8, rdi, rsi, rdx, rcx\n"
    "        pop %\\register\n"
    "    .endr\n"
    "    lea 128(%rsp), %rsp\n"
    "    jmp *%rcx\n"
    ".popsection\n");

void __rma_accept_system_calls(void)
{
    enum { SYSTEM_CALLS_ON = 1 };
    uint32_t low, high;
    uint16_t code_segment;
    __asm__ volatile("rdmsr; mov %%cs, %2" : "=a"(low), "=d"(high), "=r"(code_segment) : "c"(EFER));
    write_msr(STAR, (uint64_t)code_segment << 32);
    write_msr(LSTAR, (uintptr_t)__rma_system_call);
    write_msr(FLAG_MASK, 0);
    write_msr(EFER, (uint64_t)high << 32 | low | SYSTEM_CALLS_ON);
}
