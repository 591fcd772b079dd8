/* Each rank puts a number into the next one's window, and sends it what it got itself. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size, *cell, heard = -1;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, number = 100 + rank;

    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&number, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Sendrecv(cell, 1, MPI_INT, next, 0, &heard, 1, MPI_INT, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);

    int right = *cell == 100 + previous && heard == 100 + (previous + size - 1) % size;
    /* Rust and C align a `long double` differently on these cores. */
    struct pair {
        long double value;
        int index;
    };
    MPI_Aint lower, extent;
    MPI_Type_get_extent(MPI_LONG_DOUBLE_INT, &lower, &extent);
    right &= extent == sizeof(struct pair);

    MPI_Win_free(&window);
    MPI_Finalize();
    puts(right ? "passed" : "wrong");
    return !right;
}
