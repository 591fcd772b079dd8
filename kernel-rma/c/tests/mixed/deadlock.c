/* Three ranks each hold a lock of one interface, and wait for the next one's. All three are on rank 3. */
// test: nodes=4 status=124 prints="node 0 waits in ARMCI_Lock for mutex 1 of node 3, held by node 1" prints="for mutex 2 of node 3, held by node 2" prints="node 2 waits in MPI_Win_lock for a window's lock on node 3, held by node 0" prints="a cycle of waits: node 0 -> node 1 -> node 2 -> node 0"
#include <a1.h>
#include <armci.h>
#include <mpi.h>

#include "../check.h"

static MPI_Win window;

static void lock(int which) {
    if (which == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3, 0, window);
    if (which == 1) ARMCI_Lock(1, 3);
    if (which == 2) CHECK_EQ(A1_Lock_mutex(A1_GROUP_WORLD, 2, 3), A1_SUCCESS);
}

int main(void) {
    int rank, *base;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK_EQ(ARMCI_Init(), 0);
    CHECK_EQ(A1_Initialize(A1_THREAD_SINGLE), A1_SUCCESS);
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    CHECK_EQ(ARMCI_Create_mutexes(3), 0);
    CHECK_EQ(A1_Create_mutexes(A1_GROUP_WORLD, 3, NULL), A1_SUCCESS);
    lock(rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank < 3) lock((rank + 1) % 3);
    MPI_Barrier(MPI_COMM_WORLD);
    return 1;
}
