/* Starting a collective waits for nobody, however many are unfinished and on however many
 * communicators. The arguments are the numbers of collectives and of communicators. */
// test: nodes=3 args="1000 120" cortex-m="args='500 60'" blackhole="skip='it needs more memory than a tile has'"
#include "common.h"

enum { LONG = 100 };

/* The last rank starts its own only when all others have started all of theirs. */
static void on_one_communicator(int count) {
    MPI_Request *requests = calloc(count, sizeof *requests);
    int *sums = calloc(count, sizeof *sums), last = size - 1;
    CHECK(requests && sums);
    if (rank == last) EACH(r, last) MPI_Recv(NULL, 0, MPI_INT, r, 0, WORLD, MPI_STATUS_IGNORE);
    EACH(i, count) {
        sums[i] = i + rank;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, WORLD, &requests[i]);
    }
    if (rank != last) MPI_Send(NULL, 0, MPI_INT, last, 0, WORLD);
    EACH(i, count) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK_EQ(sums[i], size * i + size * last / 2);
    }
    free(requests), free(sums);
}

/* The split and the created ones swap ranks 0 and 1, so from three ranks on they need a list. */
static MPI_Comm communicator(int number) {
    MPI_Comm comm;
    MPI_Group all, swapped;
    int order[size];
    EACH(r, size) order[r] = r < 2 ? 1 - r : r;
    if (number % 3 == 0) {
        MPI_Comm_dup(WORLD, &comm);
    } else if (number % 3 == 1) {
        MPI_Comm_split(WORLD, 0, order[rank], &comm);
    } else {
        MPI_Comm_group(WORLD, &all);
        MPI_Group_incl(all, size, order, &swapped);
        MPI_Comm_create(WORLD, swapped, &comm);
        MPI_Group_free(&all), MPI_Group_free(&swapped);
    }
    return comm;
}

/* Odd ranks go through the communicators backwards. Each has a short and a long collective. */
static void on_many_communicators(int count) {
    MPI_Comm *comms = calloc(count, sizeof *comms);
    MPI_Request (*requests)[2] = calloc(count, sizeof *requests);
    int (*data)[1 + LONG] = calloc(count, sizeof *data);
    CHECK(comms && requests && data);
    EACH(c, count) comms[c] = communicator(c);
    EACH(step, count) {
        int c = rank % 2 ? count - 1 - step : step;
        EACH(i, 1 + LONG) data[c][i] = c + i;
        MPI_Iscan(MPI_IN_PLACE, data[c] + 1, LONG, MPI_INT, MPI_SUM, comms[c], &requests[c][0]);
        MPI_Iallreduce(MPI_IN_PLACE, data[c], 1, MPI_INT, MPI_SUM, comms[c], &requests[c][1]);
    }
    EACH(c, count) {
        int place = c % 3 && rank < 2 ? 1 - rank : rank;
        EACH(i, 2) MPI_Wait(&requests[c][i], MPI_STATUS_IGNORE);
        CHECK_EQ(data[c][0], size * c);
        EACH(i, LONG) CHECK_EQ(data[c][1 + i], (place + 1) * (c + 1 + i));
        MPI_Comm_free(&comms[c]);
    }
    free(comms), free(requests), free(data);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 3);
    start();
    on_one_communicator(atoi(argv[1]));
    on_many_communicators(atoi(argv[2]));
    return MPI_Finalize();
}
