/* ARMCI on a communicator of some ranks in another order, and its groups' communicators. */
// test: nodes=4,2
#include <armci.h>
#include <mpi.h>

#include "../armci/common.h"

static void run_on(MPI_Comm comm) {
    int rank, size, order, sum;
    void *all[MOST_RANKS];
    ARMCI_Group world, first;
    CHECK_EQ(ARMCI_Init_mpi_comm(comm), 1);
    learn_place();
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    CHECK(me == rank && ranks == size);

    int *own = share(all, sizeof(int));
    ARMCI_PutValueInt(me, all[right], right);
    ARMCI_Barrier();
    CHECK_EQ(*own, left);

    ARMCI_Group_get_world(&world);
    /* Asking is local. */
    if (me == 0) CHECK(armci_group_comm(&world) != MPI_COMM_NULL);
    armci_msg_barrier();
    MPI_Comm_compare(comm, armci_group_comm(&world), &order);
    CHECK_EQ(order, MPI_CONGRUENT);
    MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, armci_group_comm(&world));
    CHECK_EQ(sum, ranks * (ranks - 1) / 2);

    int zero = 0;
    ARMCI_Group_create(1, &zero, &first);
    CHECK_EQ(armci_group_comm(&first) == MPI_COMM_NULL, me != 0);
    ARMCI_Finalize();
}

int main(int argc, char **argv) {
    int rank, ended;
    MPI_Comm comm;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, -rank, &comm);
    if (comm != MPI_COMM_NULL) run_on(comm);

    armci_msg_init(&argc, &argv);
    CHECK_EQ(armci_msg_me(), rank);
    armci_msg_finalize();
    MPI_Finalized(&ended);
    CHECK(ended);
    return 0;
}
