/* A program's own MPI_ function replaces the library's, which it reaches as PMPI_. */
// test: nodes=2
// test: nodes=2 link=static
#include <mpi.h>

#include "check.h"

static int barriers;

int MPI_Barrier(MPI_Comm comm)
{
    barriers++;
    return PMPI_Barrier(comm);
}

int main(void)
{
    MPI_Comm copy;
    CHECK_EQ(MPI_Init(NULL, NULL), MPI_SUCCESS);
    CHECK_EQ(MPI_Comm_dup(MPI_COMM_WORLD, &copy), MPI_SUCCESS);
    CHECK_EQ(MPI_Barrier(copy), MPI_SUCCESS);
    CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
    /* The library's own barriers are not the program's. */
    CHECK_EQ(barriers, 1);
    return 0;
}
