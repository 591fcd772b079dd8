/* Time. A node has no calendar and runs one program, so every clock counts from reset. */
#include "node.h"

#ifdef KERNEL_RMA_SIM
/* glibc's declaration of it differs from version to version. */
#define gettimeofday glibc_gettimeofday
#include <sys/time.h>
#undef gettimeofday
#endif

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#ifdef KERNEL_RMA_SIM
#define TICKS_PER_SECOND sysconf(_SC_CLK_TCK)
#else
#define TICKS_PER_SECOND CLOCKS_PER_SEC
#endif

static int is_clock(clockid_t id)
{
#ifdef KERNEL_RMA_SIM
    if (id == CLOCK_THREAD_CPUTIME_ID || id == CLOCK_BOOTTIME || id == CLOCK_REALTIME_COARSE ||
        id == CLOCK_MONOTONIC_COARSE)
        return 1;
#endif
    return id == CLOCK_REALTIME || id == CLOCK_MONOTONIC || id == CLOCK_MONOTONIC_RAW ||
           id == CLOCK_PROCESS_CPUTIME_ID;
}

WEAK int clock_gettime(clockid_t id, struct timespec *result)
{
    if (!is_clock(id))
        return fail(EINVAL);
    uint64_t now = __rma_now();
    *result = (struct timespec){.tv_sec = now / SECOND, .tv_nsec = now % SECOND};
    return 0;
}

WEAK int clock_getres(clockid_t id, struct timespec *result)
{
    if (!is_clock(id))
        return fail(EINVAL);
    if (result != NULL)
        *result = (struct timespec){.tv_nsec = 1};
    return 0;
}

static struct timeval microseconds(void)
{
    uint64_t now = __rma_now();
    return (struct timeval){.tv_sec = now / SECOND, .tv_usec = now % SECOND / 1000};
}

WEAK int gettimeofday(struct timeval *restrict result, void *restrict zone)
{
    if (result != NULL)
        *result = microseconds();
    if (zone != NULL)
        *(struct timezone *)zone = (struct timezone){0};
    return 0;
}

WEAK clock_t times(struct tms *result)
{
    clock_t ticks = __rma_now() / (SECOND / TICKS_PER_SECOND);
    if (result != NULL)
        *result = (struct tms){.tms_utime = ticks};
    return ticks;
}

WEAK int getrusage(int who, struct rusage *result)
{
    if (who != RUSAGE_SELF && who != RUSAGE_CHILDREN)
        return fail(EINVAL);
    *result = (struct rusage){0};
    if (who == RUSAGE_SELF)
        result->ru_utime = microseconds();
    return 0;
}

/* Sleeps, and gives the nanoseconds that are left if a signal's handler has run meanwhile. */
static uint64_t rest(uint64_t seconds, uint64_t nanoseconds)
{
    /* How soon it sees that a handler has run. */
    const uint64_t step = SECOND / 20;
    unsigned handlers = __rma_handlers_run;
    uint64_t now = __rma_now(), deadline;
    if (__builtin_mul_overflow(seconds, SECOND, &deadline) ||
        __builtin_add_overflow(deadline, nanoseconds + now, &deadline))
        deadline = UINT64_MAX;
    for (; now < deadline; now = __rma_now()) {
        if (handlers != __rma_handlers_run)
            return deadline - now;
        __rma_sleep_until(deadline - now > step ? now + step : deadline);
    }
    return 0;
}

WEAK int nanosleep(const struct timespec *span, struct timespec *left)
{
    if (span->tv_sec < 0 || span->tv_nsec < 0 || span->tv_nsec >= (long)SECOND)
        return fail(EINVAL);
    uint64_t unslept = rest(span->tv_sec, span->tv_nsec);
    if (unslept != 0 && left != NULL)
        *left = (struct timespec){.tv_sec = unslept / SECOND, .tv_nsec = unslept % SECOND};
    return unslept == 0 ? 0 : fail(EINTR);
}

WEAK int usleep(useconds_t span)
{
    return rest(0, span * UINT64_C(1000)) == 0 ? 0 : fail(EINTR);
}

WEAK unsigned sleep(unsigned span)
{
    return (rest(span, 0) + SECOND - 1) / SECOND;
}

WEAK int pause(void)
{
    rest(UINT64_MAX, 0);
    return fail(EINTR);
}
