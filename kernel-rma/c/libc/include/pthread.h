/* POSIX threads on a bare-metal node. They take turns on the program's core. */
#ifndef RMA_PTHREAD_H
#define RMA_PTHREAD_H

#include <sched.h>
#include <stddef.h>
#include <time.h>

/* musl's other headers define these for its own threads. */
#ifdef __musl__
#include <limits.h>
#include <sys/types.h>
#undef PTHREAD_STACK_MIN
#define pthread_t __rma_pthread_t
#define pthread_attr_t __rma_pthread_attr_t
#define pthread_mutex_t __rma_pthread_mutex_t
#define pthread_cond_t __rma_pthread_cond_t
#define pthread_mutexattr_t __rma_pthread_mutexattr_t
#define pthread_condattr_t __rma_pthread_condattr_t
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned long pthread_t;
typedef struct { size_t __stack; } pthread_attr_t;
typedef struct { unsigned __held; } pthread_mutex_t;
typedef struct { unsigned __signals, __waiters; } pthread_cond_t;
/* Mutexes and conditions have no attributes: pass a null pointer. */
typedef struct __rma_mutexattr pthread_mutexattr_t;
typedef struct __rma_condattr pthread_condattr_t;

#define PTHREAD_MUTEX_INITIALIZER {0}
#define PTHREAD_COND_INITIALIZER {0, 0}
#define PTHREAD_SCOPE_SYSTEM 0
#define PTHREAD_SCOPE_PROCESS 1
#define PTHREAD_CANCEL_ENABLE 0
#define PTHREAD_CANCEL_DISABLE 1
#define PTHREAD_STACK_MIN 16384

int pthread_attr_init(pthread_attr_t *);
int pthread_attr_destroy(pthread_attr_t *);
int pthread_attr_setscope(pthread_attr_t *, int);
int pthread_attr_setstacksize(pthread_attr_t *, size_t);

int pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int pthread_join(pthread_t, void **);
void pthread_exit(void *) __attribute__((__noreturn__));
pthread_t pthread_self(void);
int pthread_equal(pthread_t, pthread_t);
int pthread_setcancelstate(int, int *);

int pthread_mutex_init(pthread_mutex_t *, const pthread_mutexattr_t *);
int pthread_mutex_destroy(pthread_mutex_t *);
int pthread_mutex_lock(pthread_mutex_t *);
int pthread_mutex_trylock(pthread_mutex_t *);
int pthread_mutex_unlock(pthread_mutex_t *);

int pthread_cond_init(pthread_cond_t *, const pthread_condattr_t *);
int pthread_cond_destroy(pthread_cond_t *);
int pthread_cond_wait(pthread_cond_t *, pthread_mutex_t *);
int pthread_cond_signal(pthread_cond_t *);
int pthread_cond_broadcast(pthread_cond_t *);

/* picolibc declares it only for a system with priorities. */
int sched_yield(void);

#ifdef __cplusplus
}
#endif

#endif
