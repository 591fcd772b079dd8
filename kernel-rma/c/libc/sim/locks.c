/* Locks that the program may share with a handler on the node's second core. Both cores are one
   thread, so glibc's waits would never end. Here a waiter gives up its turn, and tries again.

   Every clock gives the virtual time, so the clock of a deadline does not matter. */
#include "../node.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

typedef const struct timespec *Deadline;

/* ETIMEDOUT once `deadline` has passed, and until then 0. A null one never passes. */
static int expiry(Deadline deadline)
{
    if (deadline == NULL)
        return 0;
    if (deadline->tv_nsec < 0 || deadline->tv_nsec >= (long)SECOND)
        return EINVAL;
    uint64_t now = __rma_now();
    time_t seconds = now / SECOND;
    int has_passed = seconds != deadline->tv_sec ? seconds > deadline->tv_sec
                                                 : (long)(now % SECOND) >= deadline->tv_nsec;
    return has_passed ? ETIMEDOUT : 0;
}

/* glibc takes both cores for the owner of a mutex. The true one is kept in a field that it uses
   only as a hint. */
#define CORE(mutex) ((mutex)->__data.__spins)

static int try_mutex(pthread_mutex_t *mutex)
{
    /* Unlike glibc's trylock, this tells an owner that it would wait for itself. */
    static int (*timedlock)(pthread_mutex_t *, Deadline);
    if (timedlock == NULL)
        timedlock = dlsym(RTLD_NEXT, "pthread_mutex_timedlock");
    int core = __rma_on_first_core();
    if (mutex->__data.__owner != 0 && CORE(mutex) != core)
        return EBUSY;
    int error = timedlock(mutex, &(struct timespec){0});
    if (error == 0 || error == EOWNERDEAD)
        CORE(mutex) = core;
    return error == ETIMEDOUT ? EBUSY : error;
}

static int try_semaphore(sem_t *semaphore)
{
    return sem_trywait(semaphore) == 0 ? 0 : errno == EAGAIN ? EBUSY : errno;
}

/* Defines `name`, which repeats `attempt` while that gives EBUSY, up to a deadline. */
#define RETRYING(name, type, attempt)                                       \
    static int name(type *lock, Deadline deadline)                          \
    {                                                                       \
        int error;                                                          \
        while ((error = attempt(lock)) == EBUSY) {                          \
            if ((error = expiry(deadline)) != 0)                            \
                break;                                                      \
            __rma_relax();                                                  \
        }                                                                   \
        return error;                                                       \
    }

RETRYING(take_mutex, pthread_mutex_t, try_mutex)
RETRYING(take_spin_lock, pthread_spinlock_t, pthread_spin_trylock)
RETRYING(take_to_read, pthread_rwlock_t, pthread_rwlock_tryrdlock)
RETRYING(take_to_write, pthread_rwlock_t, pthread_rwlock_trywrlock)
RETRYING(take_semaphore, sem_t, try_semaphore)

static int await_semaphore(sem_t *semaphore, Deadline deadline)
{
    int error = take_semaphore(semaphore, deadline);
    return error == 0 ? 0 : fail(error);
}

/* Defines the forms of a wait that have a deadline, without a clock and with one. */
#define TIMED(timed, clocked, type, wait)                                   \
    WEAK int timed(type *lock, Deadline deadline)                           \
    {                                                                       \
        return wait(lock, deadline);                                        \
    }                                                                       \
    WEAK int clocked(type *lock, clockid_t clock, Deadline deadline)        \
    {                                                                       \
        return (void)clock, wait(lock, deadline);                           \
    }

TIMED(pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t, take_mutex)
TIMED(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t, take_to_read)
TIMED(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t, take_to_write)
TIMED(sem_timedwait, sem_clockwait, sem_t, await_semaphore)

WEAK int pthread_mutex_lock(pthread_mutex_t *lock) { return take_mutex(lock, NULL); }
WEAK int pthread_spin_lock(pthread_spinlock_t *lock) { return take_spin_lock(lock, NULL); }
WEAK int pthread_rwlock_rdlock(pthread_rwlock_t *lock) { return take_to_read(lock, NULL); }
WEAK int pthread_rwlock_wrlock(pthread_rwlock_t *lock) { return take_to_write(lock, NULL); }
WEAK int sem_wait(sem_t *semaphore) { return await_semaphore(semaphore, NULL); }

WEAK int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    int error = try_mutex(mutex);
    return error == EDEADLK ? EBUSY : error;
}

/* It wakes with no signal, as POSIX allows. */
static int await_condition(pthread_mutex_t *mutex, Deadline deadline)
{
    int error = pthread_mutex_unlock(mutex);
    if (error != 0)
        return error;
    __rma_relax();
    error = take_mutex(mutex, NULL);
    return error != 0 ? error : expiry(deadline);
}

WEAK int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return (void)condition, await_condition(mutex, NULL);
}

WEAK int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, Deadline deadline)
{
    return (void)condition, await_condition(mutex, deadline);
}

WEAK int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                Deadline deadline)
{
    return (void)condition, (void)clock, await_condition(mutex, deadline);
}

/* In glibc, C11's types are those of POSIX. */

static int as_c11(int error)
{
    switch (error) {
    case 0: return thrd_success;
    case EBUSY: return thrd_busy;
    case ETIMEDOUT: return thrd_timedout;
    default: return thrd_error;
    }
}

WEAK int mtx_lock(mtx_t *mutex)
{
    return as_c11(take_mutex((pthread_mutex_t *)mutex, NULL));
}

WEAK int mtx_timedlock(mtx_t *mutex, Deadline deadline)
{
    return as_c11(take_mutex((pthread_mutex_t *)mutex, deadline));
}

WEAK int mtx_trylock(mtx_t *mutex)
{
    return as_c11(pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

WEAK int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return (void)condition, as_c11(await_condition((pthread_mutex_t *)mutex, NULL));
}

WEAK int cnd_timedwait(cnd_t *condition, mtx_t *mutex, Deadline deadline)
{
    return (void)condition, as_c11(await_condition((pthread_mutex_t *)mutex, deadline));
}
