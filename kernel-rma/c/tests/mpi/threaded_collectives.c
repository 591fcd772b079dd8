/* Many threads block in collectives at once, and the two ranks let theirs go in opposite orders. */
// test: nodes=2 blackhole="skip='it starts threads'" sim="skip='it starts threads'"
#include <pthread.h>

#include "common.h"

enum { THREADS = 40, LONG = 200 };
static MPI_Comm comms[THREADS];

static void *work(void *argument) {
    int thread = (int)(intptr_t)argument, data[LONG];
    /* Rank 1 enters them one after another, from the thread that rank 0 has started last. */
    if (rank == 1 && thread < THREADS - 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, thread, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    EACH(i, LONG) data[i] = thread + i;
    MPI_Allreduce(MPI_IN_PLACE, data, thread % 2 ? LONG : 1, MPI_INT, MPI_SUM, comms[thread]);
    EACH(i, thread % 2 ? LONG : 1) CHECK_EQ(data[i], 2 * (thread + i));
    if (rank == 1 && thread > 0) MPI_Send(NULL, 0, MPI_INT, 0, thread - 1, MPI_COMM_SELF);
    return NULL;
}

int main(void) {
    int level;
    pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    CHECK_EQ(pthread_attr_setstacksize(&small, SIZED(256, 96) << 10), 0);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(WORLD, &rank);
    EACH(i, THREADS) MPI_Comm_dup(WORLD, &comms[i]);
    EACH(i, THREADS) CHECK_EQ(pthread_create(&threads[i], &small, work, (void *)(intptr_t)i), 0);
    EACH(i, THREADS) pthread_join(threads[i], NULL);
    return MPI_Finalize();
}
