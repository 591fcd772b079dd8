/* The smallest useful MPI program: a window, put, get, accumulate and fence. `cargo xtask size` runs
 * it on a riscv64 node of 1536 KiB, with a stack of 64 KiB. */
// test: nodes=2
#include <mpi.h>

int main(void) {
    int rank, size, *base, own, got, one = 1;
    MPI_Win win;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win_allocate(3 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    base[0] = base[2] = 0;
    base[1] = own = 100 + rank;
    MPI_Win_fence(0, win);
    MPI_Put(&own, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Get(&got, 1, MPI_INT, next, 1, 1, MPI_INT, win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 2, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    int right = base[0] == 100 + previous && got == 100 + next && base[2] == (rank == 0 ? size : 0);
    MPI_Win_free(&win);
    MPI_Finalize();
    return !right;
}
