/* MPI_THREAD_MULTIPLE: threads make objects, send and reduce at once. */
// test: nodes=2 blackhole="skip='it starts threads'" sim="skip='it starts threads'"
#include <pthread.h>

#include "common.h"

enum { THREADS = 3, ROUNDS = 30 };
static MPI_Comm parents[THREADS];

static void *work(void *argument) {
    int thread = (int)(intptr_t)argument, is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    EACH(round, ROUNDS) {
        MPI_Comm comm;
        MPI_Request request;
        MPI_Datatype spaced = every_other_int();
        int out[3] = {thread, 0, round + rank}, in[2], total;
        MPI_Irecv(in, 2, MPI_INT, 1 - rank, thread, WORLD, &request);
        MPI_Ssend(out, 2, spaced, 1 - rank, thread, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_dup(parents[thread], &comm);
        MPI_Allreduce(&thread, &total, 1, MPI_INT, MPI_SUM, comm);
        CHECK(in[0] == thread && in[1] == round + 1 - rank && total == 2 * thread);
        MPI_Comm_free(&comm), MPI_Type_free(&spaced);
    }
    return NULL;
}

int main(void) {
    int level;
    pthread_t threads[THREADS];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    CHECK_EQ(level, MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &rank);
    EACH(i, THREADS) MPI_Comm_dup(WORLD, &parents[i]);
    EACH(i, THREADS) CHECK_EQ(pthread_create(&threads[i], NULL, work, (void *)(intptr_t)i), 0);
    EACH(i, THREADS) pthread_join(threads[i], NULL);
    return MPI_Finalize();
}
