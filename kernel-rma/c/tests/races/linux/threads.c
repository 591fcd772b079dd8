/* What one thread has the checker do must not disturb another. */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>

#include "check.h"

enum { INTS = 1 << 16, DATA = 0, FLAG = 1 };

static int *memory;

void __tsan_volatile_read4(void *);

static void *ask_for_the_data(void *nothing) {
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return nothing;
}

/* One poll, in which the thread stands still between the compiler's call and the load. */
static __attribute__((noinline, no_sanitize("thread"))) void poll_slowly(void (*note)(void *), volatile int *flag) {
    pthread_t other;
    note((void *)flag);
    pthread_create(&other, NULL, ask_for_the_data, NULL);
    pthread_join(other, NULL);
    while (!*flag) {}
}

/* Scattered loads all go to the library, where the threads wait for each other. */
static void *keep_errno(void *nothing) {
    unsigned place = 1;
    errno = 0;
    for (int i = 0; i < 200000; i++) {
        place = place * 1103515245 + 12345;
        CHECK(memory[place >> 16] <= 1 && *(volatile int *)&errno == 0);
    }
    return nothing;
}

int main(void) {
    static void (*volatile note)(void *) = __tsan_volatile_read4;
    int rank, level, one = 1;
    pthread_t other;
    MPI_Win win;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(INTS * sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    for (int i = 0; i < INTS; i++)
        memory[i] = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Put(&one, 1, MPI_INT, 1, DATA, 1, MPI_INT, win);
        MPI_Win_flush(1, win);
        MPI_Accumulate(&one, 1, MPI_INT, 1, FLAG, 1, MPI_INT, MPI_SUM, win);
    } else {
        poll_slowly(note, &memory[FLAG]);
        CHECK_EQ(memory[DATA], 1);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        pthread_create(&other, NULL, keep_errno, NULL);
        keep_errno(NULL);
        pthread_join(other, NULL);
    }
    MPI_Win_free(&win);
    return MPI_Finalize();
}
