/* Long messages from MPI_Alloc_mem's memory, which on one machine their receiver copies itself. */
// test: nodes=1,2,3
#include "common.h"

enum { LONG = 20011, MANY = 300, SOME = 2600 };

static int *sent, received[2 * LONG + 1], next, previous;

static void fill(int count, int seed) {
    EACH(i, count) sent[i] = seed + 7 * i + rank;
    EACH(i, LENGTH(received)) received[i] = -1;
}

/* The previous rank's ints from its `first` on have come, `stride` apart, and nothing after them. */
static void expect(int first, int count, int seed, int stride) {
    EACH(i, count) CHECK_EQ(received[i * stride], seed + 7 * (first + i) + previous);
    CHECK_EQ(received[count * stride], -1);
}

static void posted_first(void) {
    MPI_Request request;
    MPI_Datatype spread = every_other_int();
    fill(LONG, 1);
    MPI_Irecv(received, LONG, spread, previous, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    MPI_Send(sent + 1, LONG - 1, MPI_INT, next, 0, WORLD);
    /* The send has ended, so this cannot reach the receiver. */
    memset(sent, 0, LONG * sizeof *sent);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(1, LONG - 1, 1, 2);
    CHECK_EQ(received[1], -1);
    MPI_Type_free(&spread);
}

static void sent_first_and_truncated(void) {
    MPI_Request request;
    int class;
    fill(LONG, 2);
    MPI_Isend(sent, LONG, MPI_INT, next, 0, WORLD, &request);
    MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Recv(received, SOME, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE), &class);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK_EQ(class, MPI_ERR_TRUNCATE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(0, SOME, 2, 1);
}

/* The send cannot be cancelled once it is probed, and yet its wait frees the buffer. */
static void buffer_reused_before_the_receive(void) {
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    fill(LONG, 3);
    MPI_Isend(sent, LONG, MPI_INT, next, 0, WORLD, &request);
    MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK_EQ(cancelled, 0);
    memset(sent, 0, LONG * sizeof *sent);
    MPI_Barrier(WORLD);
    MPI_Recv(received, LONG, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    expect(0, LONG, 3, 1);
}

/* More receives at once than a ring has room for answers. */
static void many_at_once(void) {
    static MPI_Request requests[2 * MANY];
    static MPI_Status statuses[2 * MANY];
    fill(MANY, 4);
    EACH(i, MANY) MPI_Issend(sent + i, 1, MPI_INT, next, i, WORLD, &requests[i]);
    MPI_Probe(previous, MANY - 1, WORLD, MPI_STATUS_IGNORE);
    EACH(i, MANY) MPI_Irecv(received + i, 1, MPI_INT, previous, i, WORLD, &requests[MANY + i]);
    MPI_Waitall(2 * MANY, requests, statuses);
    expect(0, MANY, 4, 1);
}

int main(void) {
    start();
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    MPI_Alloc_mem(LONG * sizeof *sent, MPI_INFO_NULL, &sent);
    posted_first();
    sent_first_and_truncated();
    buffer_reused_before_the_receive();
    many_at_once();
    MPI_Free_mem(sent);
    return MPI_Finalize();
}
