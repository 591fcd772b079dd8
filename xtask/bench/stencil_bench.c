/* Jacobi sweeps with a halo exchange, for `cargo xtask bench check`.
 *
 * Usage: stencil_bench POINTS SIDE HALO STEPS
 *   POINTS  5 or 9 on a square, 7 on a cube
 *   SIDE    the side of each rank's part
 *   HALO    fence, flush or pscw
 *
 * The ranks form a ring. Both of a rank's grids are in its window, and its neighbours put their
 * outer layers there. Rank 0 prints a checksum. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void five_points(double *to, const double *from, int side) {
    int width = side + 2;
    for (int i = 1; i <= side; i++)
        for (int at = i * width + 1; at <= i * width + side; at++)
            to[at] = 0.2 * (from[at] + from[at - 1] + from[at + 1] + from[at - width] + from[at + width]);
}

static void nine_points(double *to, const double *from, int side) {
    int width = side + 2;
    for (int i = 1; i <= side; i++) {
        const double *above = from + (i - 1) * width, *row = above + width, *below = row + width;
        for (int j = 1; j <= side; j++)
            to[i * width + j] = 0.2 * row[j] + 0.15 * (row[j - 1] + row[j + 1] + above[j] + below[j]) +
                                0.05 * (above[j - 1] + above[j + 1] + below[j - 1] + below[j + 1]);
    }
}

static void seven_points(double *to, const double *from, int side) {
    int width = side + 2, plane = width * width;
    for (int i = 1; i <= side; i++)
        for (int j = 1; j <= side; j++)
            for (int k = 1, at = i * plane + j * width + 1; k <= side; k++, at++)
                to[at] = 0.25 * from[at] + 0.125 * (from[at - 1] + from[at + 1] + from[at - width] +
                                                    from[at + width] + from[at - plane] + from[at + plane]);
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc != 5) {
        fprintf(stderr, "usage: stencil_bench POINTS SIDE HALO STEPS\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int points = atoi(argv[1]), side = atoi(argv[2]), steps = atoi(argv[4]);
    int fences = !strcmp(argv[3], "fence"), flushes = !strcmp(argv[3], "flush");
    int layer = points == 7 ? (side + 2) * (side + 2) : side + 2, cells = layer * (side + 2);
    int neighbours[] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};

    double *grids, sum = 0, total;
    MPI_Win win;
    MPI_Group world, near;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, ranks > 2 ? 2 : 1, neighbours, &near);
    MPI_Win_allocate(2 * cells * sizeof *grids, sizeof *grids, MPI_INFO_NULL, MPI_COMM_WORLD, &grids, &win);
    for (int at = 0; at < 2 * cells; at++)
        grids[at] = 1 + (at + rank) % 7;
    MPI_Barrier(MPI_COMM_WORLD);

    if (flushes)
        MPI_Win_lock_all(0, win);
    for (int step = 0; step < steps; step++) {
        int current = step % 2 * cells;
        double *from = grids + current, *to = grids + (cells - current);
        if (fences) {
            MPI_Win_fence(0, win);
        } else if (!flushes) {
            MPI_Win_post(near, 0, win);
            MPI_Win_start(near, 0, win);
        }
        MPI_Put(from + layer, layer, MPI_DOUBLE, neighbours[0], current + cells - layer, layer, MPI_DOUBLE, win);
        MPI_Put(from + side * layer, layer, MPI_DOUBLE, neighbours[1], current, layer, MPI_DOUBLE, win);
        if (fences) {
            MPI_Win_fence(0, win);
        } else if (flushes) {
            MPI_Win_flush_all(win);
            MPI_Barrier(MPI_COMM_WORLD);
            MPI_Win_sync(win);
        } else {
            MPI_Win_complete(win);
            MPI_Win_wait(win);
        }
        (points == 5 ? five_points : points == 9 ? nine_points : seven_points)(to, from, side);
    }
    if (flushes)
        MPI_Win_unlock_all(win);

    for (int at = 0; at < cells; at++)
        sum += grids[steps % 2 * cells + at];
    MPI_Reduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.17g\n", total);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
