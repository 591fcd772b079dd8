/* Many messages and receives wait at once, and are matched out of order. The arguments are their
 * number and, to print the processor time of each part, any word. */
// test: nodes=3 args=600 blackhole="skip='it takes too long in a simulator'"
#include <time.h>

#include "common.h"

typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static int count, *sent, *received;
static MPI_Request *requests;
static MPI_Comm *comms;

/* A permutation, since the factor is a prime that is larger than any count. */
static int shuffled(int i) {
    return (int)(i * 2147483647LL % count);
}

/* Returns once all that `source` has sent to rank 0 has come. */
static void flush(int source) {
    if (rank == source) MPI_Send(NULL, 0, MPI_INT, 0, count, WORLD);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, source, count, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void finish(int ranks) {
    if (ranks >> rank & 1) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) EACH(i, count) CHECK_EQ(received[i], i);
}

static void by_source_past_another_sender(Start *start_send) {
    for (int source = 1; source <= 2; source++) {
        if (rank == source) EACH(i, count) start_send(&sent[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
        flush(source);
    }
    for (int source = 2; source >= 1 && rank == 0; source--) {
        EACH(i, count) MPI_Irecv(&received[i], 1, MPI_INT, source, MPI_ANY_TAG, WORLD, &requests[i]);
        finish(1);
    }
    finish(6);
}

static void by_tag_in_any_order(Start *start_send) {
    if (rank == 1) EACH(i, count) start_send(&sent[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
    flush(1);
    if (rank == 0) EACH(i, count) {
        int tag = shuffled(i);
        MPI_Irecv(&received[tag], 1, MPI_INT, i % 2 ? 1 : MPI_ANY_SOURCE, tag, WORLD, &requests[i]);
    }
    finish(3);
}

static void posted_first_and_matched_last_to_first(Start *start_send) {
    if (rank == 0)
        EACH(i, count) MPI_Irecv(&received[i], 1, MPI_INT, i % 2 ? 1 : MPI_ANY_SOURCE, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    if (rank == 1)
        for (int i = count; i--;) start_send(&sent[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
    finish(3);
}

static void on_many_communicators(Start *start_send) {
    if (rank == 1) EACH(i, count) start_send(&sent[i], 1, MPI_INT, 0, 0, comms[i / 100], &requests[i]);
    flush(1);
    if (rank == 0)
        for (int first = count; (first -= 100) >= 0;)
            for (int i = first; i < first + 100; i++)
                MPI_Irecv(&received[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i / 100], &requests[i]);
    finish(3);
}

static void cancelled_last_to_first(Start *start_send) {
    if (rank == 1) EACH(i, count) start_send(&sent[i], 1, MPI_INT, 0, 0, WORLD, &requests[i]);
    if (rank == 2) EACH(i, count) MPI_Irecv(&received[i], 1, MPI_INT, 0, 0, WORLD, &requests[i]);
    flush(1);
    for (int i = count; rank > 0 && i--;) MPI_Cancel(&requests[i]);
    if (rank > 0) EACH(i, count) {
        MPI_Status status;
        int cancelled;
        MPI_Wait(&requests[i], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
}

int main(int argc, char **argv) {
    void (*const parts[])(Start *) = {by_source_past_another_sender, by_tag_in_any_order,
                                      posted_first_and_matched_last_to_first, on_many_communicators,
                                      cancelled_last_to_first};
    Start *const modes[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
    void *address;
    int bytes;
    start();
    count = atoi(argv[1]) / 100 * 100;
    sent = calloc(count, sizeof *sent), received = calloc(count, sizeof *received);
    requests = calloc(count, sizeof *requests), comms = calloc(count / 100, sizeof *comms);
    CHECK(sent && received && requests && comms);
    EACH(i, count) sent[i] = i;
    EACH(i, count / 100) MPI_Comm_dup(WORLD, &comms[i]);
    EACH(part, LENGTH(parts)) EACH(mode, LENGTH(modes)) {
        clock_t before = clock();
        memset(received, -1, count * sizeof *received);
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        parts[part](modes[mode]);
        MPI_Buffer_detach(&address, &bytes);
        MPI_Barrier(WORLD);
        if (argc > 2 && rank < 2)
            printf("part %d, mode %d, rank %d: %.3f s\n", part, mode, rank, (double)(clock() - before) / CLOCKS_PER_SEC);
    }
    return MPI_Finalize();
}
