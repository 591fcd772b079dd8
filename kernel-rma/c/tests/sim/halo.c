/* A halo exchange on a periodic grid of ranks, by puts between fences. The argument is the number of
   steps. docs/simulator.md gives its cost on 4,096 ranks. */
// test: nodes=16x16 args=2 prints="256 ranks, 2 steps" only=sim because="it is for large simulated jobs"
#include "../mpi/common.h"

enum { EDGE = 32, SIDES = 4 };

static double value(int owner, int step, int side, int index)
{
    return ((owner * 1000.0 + step) * SIDES + side) * EDGE + index;
}

int main(int argc, char **argv)
{
    static double edges[SIDES][EDGE];
    double (*halos)[EDGE];
    int steps = argc > 1 ? atoi(argv[1]) : 10, dims[2] = {0, 0}, neighbours[SIDES];
    long checked = 0, total;
    MPI_Comm grid;
    MPI_Win win;
    start();
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(WORLD, 2, dims, (int[]){1, 1}, 0, &grid);
    EACH(axis, 2) MPI_Cart_shift(grid, axis, 1, &neighbours[2 * axis], &neighbours[2 * axis + 1]);
    MPI_Win_allocate(sizeof edges, sizeof edges[0], MPI_INFO_NULL, grid, &halos, &win);
    EACH(step, steps) {
        EACH(side, SIDES) EACH(i, EDGE) edges[side][i] = value(rank, step, side, i);
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
        EACH(side, SIDES)
            MPI_Put(edges[side], EDGE, MPI_DOUBLE, neighbours[side], side ^ 1, EDGE, MPI_DOUBLE, win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        EACH(side, SIDES) EACH(i, EDGE)
            checked += halos[side][i] == value(neighbours[side], step, side ^ 1, i);
    }
    MPI_Allreduce(&checked, &total, 1, MPI_LONG, MPI_SUM, grid);
    CHECK_EQ(total, (long)size * steps * SIDES * EDGE);
    if (rank == 0)
        printf("%d ranks, %d steps, %.0f us of virtual time\n", size, steps, MPI_Wtime() * 1e6);
    MPI_Win_free(&win);
    MPI_Comm_free(&grid);
    return MPI_Finalize();
}
