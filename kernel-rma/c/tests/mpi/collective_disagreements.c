/* Ranks that disagree on a collective all get its error, also those that need nothing of the others. */
// test: nodes=3,2,5 only=host because="bad_input.c has the core's part"
// test: nodes=2 args=finalize status=1 prints="MPI_Bcast: MPI_ERR_NOT_SAME" only=host because="nodes never run ahead"
// test: nodes=2 args=receive status=1 prints="MPI_Bcast: MPI_ERR_NOT_SAME" only=host because="nodes never run ahead"
// test: nodes=2 args=repeat status=1 prints="MPI_Bcast: MPI_ERR_NOT_SAME" only=host because="nodes never run ahead"
// test: nodes=2 args=free status=1 prints="MPI_Bcast: MPI_ERR_NOT_SAME" only=host because="nodes never run ahead"
// test: nodes=2 args=duplicate status=1 prints="MPI_ERR_NOT_SAME" only=host because="nodes never run ahead"
// test: nodes=3 args=size status=1 prints="MPI_Reduce: MPI_ERR_TRUNCATE" only=host because="nodes never run ahead"
#include "common.h"

enum { MOST = 5, LONG = 30000, BLANK = -7 };
static int out[MOST * LONG], in[MOST * LONG];

/* The call fails with `class`, changes no buffer, and leaves the communicator in step. */
#define FAILS(call, class)                                                                         \
    do {                                                                                           \
        int one = 1, sum = 0;                                                                      \
        EACH(i, LENGTH(in)) in[i] = BLANK;                                                         \
        CHECK_EQ(call, class);                                                                     \
        EACH(i, LENGTH(in)) CHECK_EQ(in[i], BLANK);                                                \
        CHECK_EQ(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);              \
        CHECK_EQ(sum, size);                                                                       \
    } while (0)

static void all_ranks_get_the_error(int n) {
    int odd = rank == size - 1, counts[MOST], places[MOST];
    EACH(r, size) counts[r] = n - (odd && r == 0), places[r] = r * n;
    FAILS(MPI_Bcast(odd || rank == 0 ? out : in, n, MPI_INT, odd ? rank : 0, WORLD), MPI_ERR_NOT_SAME);
    FAILS(MPI_Bcast(rank == 0 ? out : in, n - odd, MPI_INT, 0, WORLD), MPI_ERR_TRUNCATE);
    FAILS(MPI_Reduce(out, in, n, MPI_INT, odd ? MPI_MAX : MPI_SUM, 0, WORLD), MPI_ERR_NOT_SAME);
    FAILS(MPI_Allreduce(out, in, odd ? 1 : n, MPI_INT, MPI_SUM, WORLD), MPI_ERR_TRUNCATE);
    FAILS((odd ? MPI_Exscan : MPI_Scan)(out, in, n, MPI_INT, MPI_SUM, WORLD), MPI_ERR_NOT_SAME);
    FAILS(MPI_Gather(out, n, MPI_INT, in, n - 1, MPI_INT, 0, WORLD), MPI_ERR_TRUNCATE);
    FAILS(MPI_Allgatherv(out, counts[rank], MPI_INT, in, counts, places, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
}

static void only_a_pair_hears_of_its_block(int n) {
    int odd = rank == size - 1, counts[MOST], places[MOST];
    EACH(r, size) counts[r] = n, places[r] = r * n;
    EACH(i, LENGTH(in)) in[i] = BLANK, out[i] = rank;
    CHECK_EQ(MPI_Gatherv(out, n - odd, MPI_INT, in, counts, places, MPI_INT, 0, WORLD),
             odd || rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    if (rank == 0) EACH(i, size * n) CHECK_EQ(in[i], i / n < size - 1 ? i / n : BLANK);
    EACH(i, n) in[i] = BLANK;
    CHECK_EQ(MPI_Scatterv(out, counts, places, MPI_INT, in, n - odd, MPI_INT, 0, WORLD),
             odd || rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    EACH(i, n) CHECK_EQ(in[i], odd ? BLANK : 0);
}

/* With fatal errors. Each rank takes itself for the root, so none has to wait for another. */
static void the_job_ends(const char *then) {
    MPI_Comm comm, copy;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Barrier(comm);
    if (!strcmp(then, "size")) MPI_Reduce(out, in, 1 + (rank == 2), MPI_INT, MPI_SUM, 0, comm);
    else if (!strcmp(then, "duplicate") && rank == 1) MPI_Comm_dup(comm, &copy);
    else MPI_Bcast(out, 1, MPI_INT, rank, comm);
    if (!strcmp(then, "receive")) MPI_Recv(in, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(then, "free")) MPI_Comm_free(&comm);
    if (!strcmp(then, "repeat")) {
        EACH(i, 100) MPI_Bcast(out, 1, MPI_INT, rank, comm);
        CHECK(!"a rank runs ahead without a limit");
    }
}

int main(int argc, char **argv) {
    start();
    CHECK(size <= MOST);
    if (argc > 1) {
        the_job_ends(argv[1]);
        return MPI_Finalize();
    }
    MPI_Comm copy;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EACH(i, 2) all_ranks_get_the_error(i ? LONG : 2), only_a_pair_hears_of_its_block(i ? LONG : 2);
    FAILS(rank == 1 ? MPI_Comm_dup(WORLD, &copy) : MPI_Barrier(WORLD), MPI_ERR_NOT_SAME);
    all_ranks_get_the_error(2);
    return MPI_Finalize();
}
