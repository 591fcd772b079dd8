/* Every collective, on doubles. A row's size is that of one rank's block. */
#include "sweep.h"

#define WORLD MPI_COMM_WORLD

static int n, counts[2], starts[2];
static double *in, *out;

/* What a rank has at `index` of its input. Its output starts as UNTOUCHED. */
static double value(int owner, int index) { return 1 + owner * 1000 + index % 997; }
enum { UNTOUCHED = -1 };

static void barrier(void) { MPI_Barrier(WORLD); }
static void bcast(void) { MPI_Bcast(rank == 0 ? in : out, n, MPI_DOUBLE, 0, WORLD); }
static void reduce(void) { MPI_Reduce(in, out, n, MPI_DOUBLE, MPI_SUM, 0, WORLD); }
static void allreduce(void) { MPI_Allreduce(in, out, n, MPI_DOUBLE, MPI_SUM, WORLD); }
static void scan(void) { MPI_Scan(in, out, n, MPI_DOUBLE, MPI_SUM, WORLD); }
static void exscan(void) { MPI_Exscan(in, out, n, MPI_DOUBLE, MPI_SUM, WORLD); }
static void gather(void) { MPI_Gather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, 0, WORLD); }
static void gatherv(void) { MPI_Gatherv(in, n, MPI_DOUBLE, out, counts, starts, MPI_DOUBLE, 0, WORLD); }
static void scatter(void) { MPI_Scatter(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, 0, WORLD); }
static void scatterv(void) { MPI_Scatterv(in, counts, starts, MPI_DOUBLE, out, n, MPI_DOUBLE, 0, WORLD); }
static void allgather(void) { MPI_Allgather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, WORLD); }
static void allgatherv(void) { MPI_Allgatherv(in, n, MPI_DOUBLE, out, counts, starts, MPI_DOUBLE, WORLD); }
static void alltoall(void) { MPI_Alltoall(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, WORLD); }
static void reduce_scatter(void) { MPI_Reduce_scatter_block(in, out, n, MPI_DOUBLE, MPI_SUM, WORLD); }

static void alltoallv(void) {
    MPI_Alltoallv(in, counts, starts, MPI_DOUBLE, out, counts, starts, MPI_DOUBLE, WORLD);
}

static void iallreduce(void) {
    MPI_Request request;
    MPI_Iallreduce(in, out, n, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* What each leaves at index `i` of this rank's output, which has room for two blocks. */
static double sum(int i) { return value(0, i) + value(1, i); }
static double after_bcast(int i) { return rank == 1 && i < n ? value(0, i) : UNTOUCHED; }
static double after_reduce(int i) { return rank == 0 && i < n ? sum(i) : UNTOUCHED; }
static double after_allreduce(int i) { return i < n ? sum(i) : UNTOUCHED; }
static double after_scan(int i) { return i >= n ? UNTOUCHED : rank == 0 ? value(0, i) : sum(i); }
/* Rank 0's result is undefined. */
static double after_exscan(int i) { return rank == 0 ? out[i] : after_bcast(i); }
static double after_allgather(int i) { return value(i / n, i % n); }
static double after_gather(int i) { return rank == 0 ? after_allgather(i) : UNTOUCHED; }
static double after_scatter(int i) { return i < n ? value(0, rank * n + i) : UNTOUCHED; }
static double after_alltoall(int i) { return value(i / n, rank * n + i % n); }
static double after_reduce_scatter(int i) { return i < n ? sum(rank * n + i) : UNTOUCHED; }

void sweep_collectives(void) {
    static const struct collective {
        const char *name;
        void (*step)(void);
        double (*expected)(int index);
    } collectives[] = {
        {"bcast", bcast, after_bcast},
        {"reduce", reduce, after_reduce},
        {"allreduce", allreduce, after_allreduce},
        {"iallreduce", iallreduce, after_allreduce},
        {"scan", scan, after_scan},
        {"exscan", exscan, after_exscan},
        {"gather", gather, after_gather},
        {"gatherv", gatherv, after_gather},
        {"scatter", scatter, after_scatter},
        {"scatterv", scatterv, after_scatter},
        {"allgather", allgather, after_allgather},
        {"allgatherv", allgatherv, after_allgather},
        {"alltoall", alltoall, after_alltoall},
        {"alltoallv", alltoallv, after_alltoall},
        {"reduce_scatter", reduce_scatter, after_reduce_scatter},
    };
    static const int sizes[] = {3, 250, 9000, 300001};
    in = (double *)source + 1, out = (double *)result + 1;

    if (row("collective", 0, "barrier")) measure(BOTH, barrier);
    EACH(collective, collectives) EACH(doubles, sizes) {
        if (!row("collective", 8 * *doubles, "%s", collective->name)) continue;
        n = counts[0] = counts[1] = starts[1] = *doubles;
        for (int i = 0; i < 2 * n; i++) in[i] = value(rank, i), out[i] = UNTOUCHED;
        collective->step();
        for (int i = 0; i < 2 * n; i++) require(out[i] == collective->expected(i));
        measure(BOTH, collective->step);
    }
}
