/* A datatype of addresses describes a buffer at MPI_BOTTOM. On riscv32 every address is above 2 GiB,
 * and so negative as an MPI_Aint. */
// test: nodes=2
#include "common.h"

static int one, other;

static void set(int value) {
    one = value, other = value + 1;
}

static void expect(int value) {
    CHECK_EQ(one, value);
    CHECK_EQ(other, value + 1);
}

int main(void) {
    MPI_Aint addresses[2];
    MPI_Datatype type;
    MPI_Win win;
    int *exposed;
    start();
    MPI_Get_address(&one, &addresses[0]);
    MPI_Get_address(&other, &addresses[1]);
    MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &type);
    type = committed(type);

    set(10 + 10 * rank);
    if (rank == 0) MPI_Send(MPI_BOTTOM, 1, type, 1, 0, WORLD);
    else MPI_Recv(MPI_BOTTOM, 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
    expect(10);

    set(30 + 10 * rank);
    MPI_Bcast(MPI_BOTTOM, 1, type, 1, WORLD);
    expect(40);

    MPI_Win_allocate(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &win);
    set(50 + 10 * rank);
    MPI_Win_fence(0, win);
    MPI_Put(MPI_BOTTOM, 1, type, 1 - rank, 0, 2, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK(exposed[0] == 60 - 10 * rank && exposed[1] == 61 - 10 * rank);
    set(0);
    MPI_Get(MPI_BOTTOM, 1, type, 1 - rank, 0, 2, MPI_INT, win);
    MPI_Win_fence(0, win);
    expect(50 + 10 * rank);

    MPI_Win_free(&win);
    MPI_Type_free(&type);
    return MPI_Finalize();
}
