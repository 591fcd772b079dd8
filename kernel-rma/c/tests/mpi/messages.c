/* Point-to-point calls and requests, round a ring. */
// test: nodes=3,1 blackhole="skip='it needs more memory than a tile has'"
#include "common.h"

enum { LONG = 20000 };
static int out[2 * LONG], in[2 * LONG], next, previous;

static void has_come(const MPI_Status *status, int tag, int count) {
    int found;
    MPI_Get_count(status, MPI_INT, &found);
    CHECK(status->MPI_SOURCE == previous && status->MPI_TAG == tag);
    CHECK_EQ(found, count);
}

static void each_side_has_its_own_datatype(int count) {
    MPI_Datatype spaced = every_other_int();
    MPI_Request request;
    MPI_Status status;
    memset(in, 0xff, sizeof in);
    MPI_Irecv(in + 1, LONG, spaced, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Type_free(&spaced);
    MPI_Ssend(out, count, MPI_INT, next, 1, WORLD);
    MPI_Wait(&request, &status);
    has_come(&status, 1, count);
    EACH(i, LONG) CHECK(in[2 * i] == -1 && in[2 * i + 1] == (i < count ? i + previous : -1));
    MPI_Barrier(WORLD);
}

static void early_messages_keep_their_order(void) {
    enum { COUNT = 600 };
    static MPI_Request requests[COUNT];
    EACH(i, COUNT) MPI_Isend(out + i, i % 100 ? 1 : LONG, MPI_INT, next, i, WORLD, &requests[i]);
    MPI_Status status;
    MPI_Probe(previous, COUNT - 1, WORLD, &status);
    has_come(&status, COUNT - 1, 1);
    EACH(i, COUNT) {
        MPI_Recv(in, LONG, MPI_INT, previous, MPI_ANY_TAG, WORLD, &status);
        has_come(&status, i, i % 100 ? 1 : LONG);
        CHECK_EQ(in[0], i + previous);
    }
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    EACH(i, COUNT) CHECK(requests[i] == MPI_REQUEST_NULL);
}

static void tests_and_waits_find_what_has_ended(void) {
    MPI_Request requests[4] = {MPI_REQUEST_NULL}, send;
    MPI_Status statuses[4];
    int flag, index, count, indices[4];
    MPI_Issend(out, 1, MPI_INT, next, 9, WORLD, &send);
    for (int i = 1; i < 4; i++) MPI_Irecv(in + i, 1, MPI_INT, previous, i, WORLD, &requests[i]);
    MPI_Testany(4, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    MPI_Testsome(4, requests, &count, indices, statuses);
    MPI_Test(&send, &flag, MPI_STATUS_IGNORE);
    CHECK(count == 0 && !flag);
    MPI_Barrier(WORLD);

    MPI_Send(out, 1, MPI_INT, next, 2, WORLD);
    MPI_Waitany(4, requests, &index, statuses);
    CHECK(index == 2 && requests[2] == MPI_REQUEST_NULL);
    has_come(statuses, 2, 1);
    MPI_Barrier(WORLD);
    MPI_Rsend(NULL, 0, MPI_DATATYPE_NULL, next, 3, WORLD);
    do MPI_Request_get_status(requests[3], &flag, statuses);
    while (!flag);
    MPI_Testall(4, requests, &flag, statuses);
    CHECK(!flag && requests[3] != MPI_REQUEST_NULL);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 3);
    has_come(statuses, 3, 0);

    MPI_Cancel(&requests[1]);
    MPI_Wait(&requests[1], statuses);
    MPI_Test_cancelled(statuses, &flag);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK(flag && count == MPI_UNDEFINED);
    do MPI_Iprobe(previous, 9, WORLD, &flag, statuses);
    while (!flag);
    MPI_Recv(in, 1, MPI_INT, previous, 9, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

static void persistent_requests_read_their_buffers_anew(void) {
    MPI_Request requests[2];
    int value, got;
    MPI_Recv_init(&got, 1, MPI_INT, previous, 4, WORLD, &requests[0]);
    MPI_Send_init(&value, 1, MPI_INT, next, 4, WORLD, &requests[1]);
    for (value = 0; value < 3; value++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQ(got, value);
    }
    EACH(i, 2) MPI_Request_free(&requests[i]);
}

static void buffered_and_freed_sends_go_on_alone(void) {
    static char room[LONG * sizeof(int) + MPI_BSEND_OVERHEAD];
    MPI_Request request;
    MPI_Buffer_attach(room, sizeof room);
    memcpy(in, out, sizeof in);
    MPI_Bsend(in, LONG, MPI_INT, next, 5, WORLD);
    memset(in, 0, sizeof in);
    MPI_Isend(out + LONG, LONG, MPI_INT, next, 5, WORLD, &request);
    MPI_Request_free(&request);
    EACH(half, 2) MPI_Recv(in + half * LONG, LONG, MPI_INT, previous, 5, WORLD, MPI_STATUS_IGNORE);
    EACH(i, 2 * LONG) CHECK_EQ(in[i], i + previous);
    void *address;
    int bytes;
    MPI_Buffer_detach(&address, &bytes);
    CHECK(address == room && bytes == sizeof room);
}

typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static int is_cancelled(MPI_Request *request) {
    MPI_Status status;
    int flag;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &flag);
    return flag;
}

static void a_send_is_cancelled_unless_it_is_matched(Start *start_send, int count) {
    static char room[2 * (LONG * sizeof(int) + MPI_BSEND_OVERHEAD)];
    MPI_Request first, second;
    void *address;
    int flag, bytes;
    MPI_Buffer_attach(room, sizeof room);
    start_send(out, count, MPI_INT, next, 7, WORLD, &first);
    start_send(out + 1, count, MPI_INT, next, 7, WORLD, &second);
    MPI_Sendrecv(NULL, 0, MPI_INT, next, 8, NULL, 0, MPI_INT, previous, 8, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    CHECK(is_cancelled(&first));
    MPI_Barrier(WORLD);
    MPI_Recv(in, count, MPI_INT, previous, 7, WORLD, MPI_STATUS_IGNORE);
    EACH(i, count) CHECK_EQ(in[i], i + 1 + previous);
    MPI_Barrier(WORLD);
    CHECK(!is_cancelled(&second));
    MPI_Iprobe(previous, 7, WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Buffer_detach(&address, &bytes);
    MPI_Barrier(WORLD);
}

/* The wait after the cancel ends with no receive, and the program then overwrites its buffer. */
static void a_probed_send_is_delivered(Start *start_send, int count) {
    static char room[LONG * sizeof(int) + MPI_BSEND_OVERHEAD];
    static int sent[2 * LONG];
    MPI_Datatype gaps = every_other_int();
    MPI_Request request;
    void *address;
    int bytes;
    MPI_Buffer_attach(room, sizeof room);
    memcpy(sent, out, sizeof sent);
    start_send(sent, count, gaps, next, 9, WORLD, &request);
    MPI_Probe(previous, 9, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    CHECK(!is_cancelled(&request));
    memset(sent, 0, sizeof sent);
    MPI_Type_free(&gaps);
    MPI_Barrier(WORLD);
    MPI_Recv(in, count, MPI_INT, previous, 9, WORLD, MPI_STATUS_IGNORE);
    EACH(i, count) CHECK_EQ(in[i], 2 * i + previous);
    MPI_Buffer_detach(&address, &bytes);
    MPI_Barrier(WORLD);
}

/* A probe races with the cancel, and either may win. */
static void a_send_is_either_cancelled_or_delivered(Start *start_send, int count) {
    static char room[LONG * sizeof(int) + MPI_BSEND_OVERHEAD];
    void *address;
    int bytes;
    EACH(round, 6) {
        MPI_Request request;
        MPI_Status status;
        int found = 0, cancelled, theirs, left;
        MPI_Buffer_attach(room, sizeof room);
        start_send(out, count, MPI_INT, next, 10, WORLD, &request);
        MPI_Cancel(&request);
        EACH(i, round) if (!found) MPI_Iprobe(previous, 10, WORLD, &found, MPI_STATUS_IGNORE);
        if (found) MPI_Recv(in, count, MPI_INT, previous, 10, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        MPI_Sendrecv(&cancelled, 1, MPI_INT, next, 11, &theirs, 1, MPI_INT, previous, 11, WORLD, &status);
        MPI_Iprobe(previous, 10, WORLD, &left, MPI_STATUS_IGNORE);
        CHECK(found == !theirs && !left);
        MPI_Buffer_detach(&address, &bytes);
        MPI_Barrier(WORLD);
    }
}

static void a_shift_ends_at_the_null_process(void) {
    MPI_Status status;
    memcpy(in, out, sizeof in);
    MPI_Sendrecv_replace(in, LONG, MPI_INT, next ? next : MPI_PROC_NULL, 6,
                         rank ? previous : MPI_PROC_NULL, 6, WORLD, &status);
    CHECK_EQ(status.MPI_SOURCE, rank ? previous : MPI_PROC_NULL);
    EACH(i, LONG) CHECK_EQ(in[i], i + (rank ? previous : 0));
}

int main(void) {
    start();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    EACH(i, 2 * LONG) out[i] = i + rank;
    each_side_has_its_own_datatype(3);
    each_side_has_its_own_datatype(LONG);
    early_messages_keep_their_order();
    tests_and_waits_find_what_has_ended();
    persistent_requests_read_their_buffers_anew();
    buffered_and_freed_sends_go_on_alone();
    Start *const modes[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
    EACH(i, 2 * LENGTH(modes)) {
        a_send_is_cancelled_unless_it_is_matched(modes[i / 2], i % 2 ? LONG : 1);
        a_probed_send_is_delivered(modes[i / 2], i % 2 ? LONG : 1);
        a_send_is_either_cancelled_or_delivered(modes[i / 2], i % 2 ? LONG : 1);
    }
    a_shift_ends_at_the_null_process();
    return MPI_Finalize();
}
