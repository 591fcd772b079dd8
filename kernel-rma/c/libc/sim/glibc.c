/* The calls that glibc would answer from the machine's time, and not from those of ../clock.c. */
#include "../node.h"

#include <sched.h>
#include <time.h>

/* No signal cuts a sleep short: it has no place in virtual time. */
__thread volatile unsigned __rma_handlers_run;

WEAK time_t time(time_t *result)
{
    time_t seconds = __rma_now() / SECOND;
    return result != NULL ? *result = seconds : seconds;
}

WEAK clock_t clock(void)
{
    return __rma_now() / (SECOND / CLOCKS_PER_SEC);
}

WEAK int timespec_get(struct timespec *result, int base)
{
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, result) == 0 ? base : 0;
}

/* Unlike the others, it returns the cause of a failure. */
WEAK int clock_nanosleep(clockid_t id, int flags, const struct timespec *time, struct timespec *left)
{
    struct timespec now, span = *time;
    if (clock_gettime(id, &now) != 0 || span.tv_nsec < 0 || span.tv_nsec >= (long)SECOND)
        return EINVAL;
    if (flags & TIMER_ABSTIME) {
        int borrow = span.tv_nsec < now.tv_nsec;
        span.tv_sec -= now.tv_sec + borrow;
        span.tv_nsec += borrow * (long)SECOND - now.tv_nsec;
        if (span.tv_sec < 0)
            return 0;
    }
    return nanosleep(&span, left) == 0 ? 0 : errno;
}

WEAK int sched_yield(void)
{
    __rma_relax();
    return 0;
}
