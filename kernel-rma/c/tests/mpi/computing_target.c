/* One-sided calls on private memory complete while its owner makes no call at all. */
// test: nodes=2,3 only=host because="rank 0 makes no call, and a node of a torus has no thread that stands by to run accumulates"
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "common.h"

enum { LONG = 300000, COUNTER = LONG, ROOM };
static int exposed[ROOM], own[LONG];
static MPI_Datatype every_other;

/* Rank 0 spins until every other rank has counted itself out, so the job hangs unless they are served. */
static void all_operations_complete(MPI_Win win, MPI_Aint base) {
    int one = 1, old, done = 0;
    memset(exposed, 0, sizeof exposed);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        while (__atomic_load_n(&exposed[COUNTER], __ATOMIC_ACQUIRE) < size - 1) {}
        EACH(i, LONG) CHECK_EQ(exposed[i], i + 1);
    } else {
        if (rank == 1) {
            MPI_Request request;
            EACH(i, LONG) own[i] = i + 1;
            MPI_Put(own, LONG, MPI_INT, 0, base, LONG, MPI_INT, win);
            MPI_Win_flush(0, win);
            /* The target's thread goes back to sleep, and this time a loop of tests has to wake it. */
            usleep(5000);
            MPI_Rget(own, LONG / 2, MPI_INT, 0, base, LONG / 2, every_other, win, &request);
            while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            EACH(i, LONG / 2) CHECK_EQ(own[i], 2 * i + 1);
            usleep(5000);
        }
        MPI_Fetch_and_op(&one, &old, MPI_INT, 0, base + COUNTER * sizeof(int), MPI_SUM, win);
        MPI_Win_flush_all(win);
        CHECK(old >= 0 && old < size - 1);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
}

static pthread_t main_thread;

static void add_on_the_main_thread(void *from, void *to, int *len, MPI_Datatype *type) {
    (void)type;
    CHECK(pthread_equal(pthread_self(), main_thread));
    EACH(i, *len) ((int *)to)[i] += ((int *)from)[i];
}

/* Rank 1's get wakes rank 0's thread while the packets of a reduction wait there. */
static void the_thread_calls_no_function_of_the_program(MPI_Win win) {
    int sum = 1;
    MPI_Op op;
    MPI_Request request;
    MPI_Op_create(add_on_the_main_thread, 1, &op);
    if (rank > 0) usleep(5000);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD, &request);
    if (rank == 0) usleep(50000);
    if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, win);
        MPI_Get(own, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(sum, size);
    MPI_Op_free(&op);
}

/* If the thread did not block it, the signal would go there and end the process. */
static void the_thread_takes_no_signal(void) {
    int taken;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    CHECK(sigwait(&set, &taken) == 0 && taken == SIGUSR1);
}

int main(void) {
    MPI_Win win;
    MPI_Aint base;
    main_thread = pthread_self();
    start();
    every_other = every_other_int();
    MPI_Win_create(exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &win);
    all_operations_complete(win, 0);
    the_thread_calls_no_function_of_the_program(win);
    the_thread_takes_no_signal();
    MPI_Win_free(&win);

    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_attach(win, exposed, sizeof exposed);
    MPI_Get_address(exposed, &base);
    MPI_Bcast(&base, 1, MPI_AINT, 0, WORLD);
    all_operations_complete(win, base);
    MPI_Win_detach(win, exposed);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
