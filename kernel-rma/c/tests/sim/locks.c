/* A program shares locks with a remote procedure, which runs on its node's second core. */
// test: nodes=2 only=sim because="it tests the simulator"
#define _GNU_SOURCE
#include <armci.h>
#include <errno.h>
#include <gpc.h>
#include <message.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>
#include <time.h>

#include "../check.h"

enum kind { PLAIN, RECURSIVE, CHECKING, SPINNING, READER_AND_WRITER, SEMAPHORE, STANDARD, KINDS };

static pthread_mutex_t mutexes[] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                    PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin;
static sem_t semaphore;
static mtx_t standard;
/* How many procedures have begun, and how many have got their lock. */
static volatile int begun, ended;

static int lock(enum kind kind, int is_reader)
{
    switch (kind) {
    case SPINNING: return pthread_spin_lock(&spin);
    case READER_AND_WRITER: return is_reader ? pthread_rwlock_rdlock(&rwlock) : pthread_rwlock_wrlock(&rwlock);
    case SEMAPHORE: return sem_wait(&semaphore);
    case STANDARD: return mtx_lock(&standard);
    default: return pthread_mutex_lock(&mutexes[kind]);
    }
}

/* A deadline so many microseconds from now. */
static struct timespec in(long microseconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long nanoseconds = now.tv_nsec + 1000 * microseconds;
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

/* Whether a wait for a lock that stays taken times out, and no sooner than its deadline. */
static int times_out(enum kind kind)
{
    struct timespec deadline = in(20);
    int has = kind == READER_AND_WRITER ? pthread_rwlock_timedrdlock(&rwlock, &deadline) == ETIMEDOUT
              : kind == SEMAPHORE       ? sem_timedwait(&semaphore, &deadline) == -1 && errno == ETIMEDOUT
              : kind == STANDARD        ? mtx_timedlock(&standard, &deadline) == thrd_timedout
                                        : pthread_mutex_timedlock(&mutexes[kind], &deadline) == ETIMEDOUT;
    struct timespec now = in(0);
    return has && (now.tv_sec != deadline.tv_sec ? now.tv_sec > deadline.tv_sec : now.tv_nsec >= deadline.tv_nsec);
}

static int unlock(enum kind kind)
{
    switch (kind) {
    case SPINNING: return pthread_spin_unlock(&spin);
    case READER_AND_WRITER: return pthread_rwlock_unlock(&rwlock);
    case SEMAPHORE: return sem_post(&semaphore);
    case STANDARD: return mtx_unlock(&standard);
    default: return pthread_mutex_unlock(&mutexes[kind]);
    }
}

static int procedure(int to, int from, void *header, int header_size, void *data, int size,
                     void *reply_header, int header_room, int *reply_header_size, void *reply,
                     int room, int *reply_size, int stage)
{
    (void)to, (void)from, (void)header, (void)header_size, (void)data, (void)size, (void)stage;
    (void)reply_header, (void)header_room, (void)reply, (void)room;
    enum kind kind = begun;
    CHECK(kind == SPINNING || times_out(kind));
    begun++;
    CHECK_EQ(lock(kind, 1), 0);
    ended++;
    pthread_cond_signal(&changed);
    CHECK_EQ(unlock(kind), 0);
    *reply_header_size = *reply_size = 0;
    return GPC_DONE;
}

int main(void)
{
    pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
    sem_init(&semaphore, 0, 1);
    mtx_init(&standard, mtx_plain);
    CHECK_EQ(ARMCI_Init(), 0);
    int handle = ARMCI_Gpc_register(procedure);
    for (int kind = 0; kind < KINDS; kind++) {
        CHECK_EQ(lock(kind, 0), 0);
        ARMCI_Barrier();
        if (armci_msg_me() == 0) {
            CHECK_EQ(ARMCI_Gpc_exec(handle, 1, NULL, 0, NULL, 0, NULL, 0, NULL, 0, NULL), 0);
        } else {
            while (begun == kind) {}
            for (volatile int i = 0; i < 300000; i++) {}
            CHECK_EQ(ended, kind);
            while (kind == PLAIN && ended == kind)
                CHECK_EQ(pthread_cond_wait(&changed, &mutexes[PLAIN]), 0);
            struct timespec deadline = in(1000000);
            while (kind == CHECKING && ended == kind)
                CHECK_EQ(pthread_cond_timedwait(&changed, &mutexes[kind], &deadline), 0);
        }
        if (kind == RECURSIVE)
            CHECK(lock(kind, 0) == 0 && unlock(kind) == 0);
        if (kind == CHECKING)
            CHECK(lock(kind, 0) == EDEADLK && pthread_mutex_trylock(&mutexes[kind]) == EBUSY);
        CHECK_EQ(unlock(kind), 0);
        while (armci_msg_me() == 1 && ended == kind) {}
    }
    ARMCI_Barrier();
    return ARMCI_Finalize();
}
