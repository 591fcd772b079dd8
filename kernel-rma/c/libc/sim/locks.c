/* Locks that the program may share with a handler on the node's second core. Both cores are one
   thread, so glibc's waits would never end. Here a waiter gives up its turn, and tries again. */
#include "../node.h"

#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

/* glibc takes both cores for the owner of a mutex. The true one is kept in a field that it uses
   only as a hint. */
#define CORE(mutex) ((mutex)->__data.__spins)

static int attempt(pthread_mutex_t *mutex)
{
    int core = __rma_on_first_core();
    if (mutex->__data.__owner != 0 && CORE(mutex) != core)
        return EBUSY;
    int error = pthread_mutex_timedlock(mutex, &(struct timespec){0});
    if (error == 0 || error == EOWNERDEAD)
        CORE(mutex) = core;
    return error == ETIMEDOUT ? EBUSY : error;
}

WEAK int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    int error = attempt(mutex);
    return error == EDEADLK ? EBUSY : error;
}

#define WAITING(name, type, attempt)                 \
    WEAK int name(type *lock)                        \
    {                                                \
        int error;                                   \
        while ((error = attempt(lock)) == EBUSY)     \
            __rma_relax();                           \
        return error;                                \
    }

WAITING(pthread_mutex_lock, pthread_mutex_t, attempt)
WAITING(pthread_spin_lock, pthread_spinlock_t, pthread_spin_trylock)
WAITING(pthread_rwlock_rdlock, pthread_rwlock_t, pthread_rwlock_tryrdlock)
WAITING(pthread_rwlock_wrlock, pthread_rwlock_t, pthread_rwlock_trywrlock)

/* It is not exported: the simulator waits for a turn in glibc's. */
WEAK __attribute__((visibility("hidden"))) int sem_wait(sem_t *semaphore)
{
    while (sem_trywait(semaphore) != 0) {
        if (errno != EAGAIN)
            return -1;
        __rma_relax();
    }
    return 0;
}

/* It wakes with no signal, as POSIX allows. */
WEAK int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    (void)condition;
    int error = pthread_mutex_unlock(mutex);
    __rma_relax();
    return error != 0 ? error : pthread_mutex_lock(mutex);
}

/* In glibc, C11's types are those of POSIX. */

WEAK int mtx_lock(mtx_t *mutex)
{
    return pthread_mutex_lock((pthread_mutex_t *)mutex) == 0 ? thrd_success : thrd_error;
}

WEAK int mtx_trylock(mtx_t *mutex)
{
    return pthread_mutex_trylock((pthread_mutex_t *)mutex) == 0 ? thrd_success : thrd_busy;
}

WEAK int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    int error = pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex);
    return error == 0 ? thrd_success : thrd_error;
}
