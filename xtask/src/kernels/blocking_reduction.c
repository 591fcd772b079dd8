/* Has the kernel in C end with a reduction whose function waits, which must be an error. */
#include <mpi.h>

static void wait_for_a_message(void *from, void *to, int *len, MPI_Datatype *type)
{
    (void)from;
    MPI_Recv(to, *len, *type, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int __wrap_MPI_Finalize(void)
{
    int value = 1;
    MPI_Op op;
    MPI_Op_create(wait_for_a_message, 1, &op);
    return MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, MPI_COMM_WORLD);
}
