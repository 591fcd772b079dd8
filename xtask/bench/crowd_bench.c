/* Synchronisation among more ranks than there are cores, in standard MPI only, so that the same
 * source measures any implementation.
 *
 * Usage: crowd_bench [scale]
 * Prints "name<TAB>nanoseconds per operation", the best of five passes. A library that spins is
 * thousands of times slower here than one that sleeps, so no count of steps suits both: the count
 * doubles until a pass lasts `scale` tenths of a second. A wrong result ends the run.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { PASSES = 5 };

static MPI_Win win;
static long *exposed, round_number;
static int rank, size;

static void require(int holds, const char *row) {
    if (holds) return;
    fprintf(stderr, "%s: wrong data\n", row);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

/* One fence, which completes a put to the next rank. The epochs take two words in turn, so that a
 * rank reads one while its neighbour may be writing the other. */
static void fence(void) {
    long sent = ++round_number;
    MPI_Put(&sent, 1, MPI_LONG, (rank + 1) % size, sent % 2, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    require(exposed[sent % 2] == sent, "fence");
}

static void allreduce(void) {
    long mine = ++round_number + rank, sum;
    MPI_Allreduce(&mine, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    require(sum == size * round_number + size * (size - 1) / 2, "allreduce");
}

/* The seconds that the slowest rank took. */
static double pass(void (*step)(void), long steps) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime(), longest;
    for (long i = 0; i < steps; i++) step();
    double took = MPI_Wtime() - start;
    MPI_Allreduce(&took, &longest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return longest;
}

static void measure(const char *name, void (*step)(void), double seconds) {
    long steps = 1;
    /* Twice, so that one delay does not end the doubling. */
    while (pass(step, steps) < seconds || pass(step, steps) < seconds) steps *= 2;
    double best = pass(step, steps);
    for (int i = 1; i < PASSES; i++) {
        double took = pass(step, steps);
        if (took < best) best = took;
    }
    if (rank == 0) printf("%s\t%.1f\n", name, best / (double)steps * 1e9);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double scale = argc > 1 ? atof(argv[1]) : 1;
    if (argc > 2 || !(scale > 0 && scale <= 1000)) {
        if (rank == 0) fprintf(stderr, "usage: crowd_bench [scale up to 1000]\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    MPI_Win_allocate(2 * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &win);
    MPI_Win_fence(0, win);

    measure("barrier", barrier, scale / 10);
    measure("fence", fence, scale / 10);
    measure("allreduce_8B", allreduce, scale / 10);

    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
