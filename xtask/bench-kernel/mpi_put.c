/* Counts the instructions of an 8 B MPI_Put to another riscv64 node, in a passive epoch, from its
 * first instruction to its return. It prints "count MPI_Put MEDIAN MOST".
 *
 * The counts are exact under `rma-run --icount`, on two nodes.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* More than a ring holds, so that the rounds that wrap are among them. */
enum { ROUNDS = 101 };

typedef __typeof__(MPI_Put) put_call;

static int only_return(const void *origin, int origin_count, MPI_Datatype origin_type, int rank,
                       MPI_Aint at, int count, MPI_Datatype type, MPI_Win win) {
    (void)origin, (void)origin_count, (void)origin_type, (void)rank;
    (void)at, (void)count, (void)type, (void)win;
    return MPI_SUCCESS;
}

/* What `only_return` takes: one to set its result, and one to return. */
enum { ONLY_RETURN = 2 };

static inline long retired(void) {
    long count;
    __asm__ volatile("csrr %0, minstret" : "=r"(count) : : "memory");
    return count;
}

__attribute__((noipa)) static long raw_count(put_call *put, const long *value, MPI_Win win) {
    long before = retired();
    put(value, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    return retired() - before;
}

static int ascending(const void *a, const void *b) {
    long first = *(const long *)a, second = *(const long *)b;
    return (first > second) - (first < second);
}

int main(int argc, char **argv) {
    long counts[ROUNDS], *exposed;
    int rank;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &win);
    MPI_Win_lock_all(0, win);
    for (long value = 1; rank == 0 && value <= ROUNDS; value++) {
        long around = raw_count(only_return, &value, win) - ONLY_RETURN;
        counts[value - 1] = raw_count(MPI_Put, &value, win) - around;
        MPI_Win_flush(1, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(win);
    if (rank == 1 && *exposed != ROUNDS) {
        fprintf(stderr, "the last put left %ld\n", *exposed);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (rank == 0) {
        qsort(counts, ROUNDS, sizeof *counts, ascending);
        printf("count MPI_Put %ld %ld\n", counts[ROUNDS / 2], counts[ROUNDS - 1]);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
