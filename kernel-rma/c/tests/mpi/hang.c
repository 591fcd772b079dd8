/* The launcher says in which call each rank of a job that hangs is waiting, and for whom. */
// test: nodes=4 status=124 prints="node 0 waits in MPI_Recv for node 1" prints="node 1 waits in MPI_Wait for node 3" prints="node 2 waits in MPI_Barrier for node 3" prints="node 3 waits in MPI_Ssend for node 0" prints="a cycle of waits: node 0 -> node 1 -> node 3 -> node 0"
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank, word = 0;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Recv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        MPI_Irecv(&word, 1, MPI_INT, 3, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == 2) {
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        MPI_Ssend(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    return 1;
}
