/* Matched probes, and the requests that are not one send, receive or collective. */
// test: nodes=2,1,3
#include <pthread.h>
#include <unistd.h>

#include "common.h"

enum { LONG = 20000, MANY = 100 };

static int before, after, sent[LONG], got[LONG];

/* A claimed message is hidden from other receives, whether it is short or long, and however many wait. */
static void matched_probes(void) {
    MPI_Request sends[MANY], receive;
    MPI_Message messages[MANY];
    MPI_Status status;
    int flag, count;
    EACH(i, MANY) MPI_Isend(sent + i, i == 1 ? LONG - 1 : 1, MPI_INT, after, i % 50, WORLD, &sends[i]);
    for (int i = 49; i >= 0; i--) MPI_Mprobe(before, i, WORLD, &messages[i], &status);
    for (int i = 50; i < MANY - 1; i++) {
        do MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &messages[i], &status);
        while (!flag);
        CHECK(status.MPI_SOURCE == before && status.MPI_TAG == i % 50);
    }
    MPI_Recv(got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK_EQ(got[0], LONG * before + MANY - 1);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &status);
    CHECK(!flag);
    for (int i = MANY - 2; i >= 0; i--) {
        if (i % 3) MPI_Mrecv(got, LONG, MPI_INT, &messages[i], &status);
        else MPI_Imrecv(got, LONG, MPI_INT, &messages[i], &receive), MPI_Wait(&receive, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        CHECK(messages[i] == MPI_MESSAGE_NULL && status.MPI_SOURCE == before && status.MPI_TAG == i % 50);
        CHECK_EQ(count, i == 1 ? LONG - 1 : 1);
        EACH(j, count) CHECK_EQ(got[j], LONG * before + i + j);
    }
    MPI_Waitall(MANY, sends, MPI_STATUSES_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &messages[0], &status);
    CHECK(messages[0] == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(got, 1, MPI_INT, &messages[0], &status);
    CHECK_EQ(status.MPI_SOURCE, MPI_PROC_NULL);
    MPI_Barrier(WORLD);
}

static void exchanges_and_queries(void) {
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int flag, index, count;
    memcpy(got, sent, sizeof got);
    MPI_Isendrecv_replace(got, LONG, MPI_INT, after, 1, before, 1, WORLD, &requests[1]);
    do MPI_Request_get_status_all(2, requests, &flag, statuses);
    while (!flag);
    MPI_Request_get_status_any(2, requests, &index, &flag, statuses);
    CHECK(flag && index == 1 && statuses[0].MPI_SOURCE == before);
    MPI_Request_get_status_some(2, requests, &count, &index, statuses);
    CHECK(count == 1 && index == 1 && requests[1] != MPI_REQUEST_NULL);
    MPI_Wait(&requests[1], statuses);
    EACH(i, LONG) CHECK_EQ(got[i], LONG * before + i);
    statuses[0].MPI_ERROR = MPI_ERR_OTHER;
    MPI_Wait(&requests[1], statuses);
    CHECK_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
}

/* The first test finds a send to oneself cancelled, however many other messages are ahead of it. */
static void cancelled_sends_to_oneself(void) {
    static MPI_Request others[10 * MANY];
    MPI_Request request;
    MPI_Status status;
    int flag;
    for (int ahead = 0; ahead <= 10 * MANY; ahead = 3 * ahead + 1) {
        MPI_Issend(sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        EACH(i, ahead) MPI_Isend(sent + i, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &others[i]);
        MPI_Cancel(&request);
        MPI_Test(&request, &flag, &status);
        CHECK(flag);
        MPI_Test_cancelled(&status, &flag);
        CHECK(flag);
        EACH(i, ahead) {
            MPI_Recv(got, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_SELF, &status);
            CHECK(status.MPI_TAG == 1 && got[0] == sent[i]);
        }
        MPI_Waitall(ahead, others, MPI_STATUSES_IGNORE);
    }
}

/* Messages go on after their requests are freed, while newer requests come and go. */
static void freed_messages(void) {
    enum { PART = LONG / MANY };
    MPI_Request request, stale;
    int flag;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    memset(got, 0, sizeof got);
    MPI_Irecv(NULL, 0, MPI_INT, before, MANY, WORLD, &request);
    MPI_Request_free(&request);
    EACH(i, MANY) {
        MPI_Issend(sent + i * PART, PART, MPI_INT, after, i, WORLD, &request);
        stale = request;
        MPI_Request_free(&request);
        CHECK_EQ(MPI_Test(&stale, &flag, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    }
    for (int i = MANY - 1; i >= 0; i--) {
        MPI_Irecv(got + i * PART, PART, MPI_INT, before, i, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    EACH(i, LONG) CHECK_EQ(got[i], LONG * before + i);
    /* Only the freed receive can end this. */
    MPI_Ssend(NULL, 0, MPI_INT, after, MANY, WORLD);
    MPI_Barrier(WORLD);
}

/* Rank 0 sends on the duplicates, and starts a collective, before the others have made them. */
static void duplicates(void) {
    MPI_Comm copies[2], named;
    MPI_Request requests[3];
    MPI_Group group;
    int sum, values[2] = {10, 11};
    if (rank != 0) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    EACH(i, 2) MPI_Comm_idup(WORLD, &copies[i], &requests[i]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, copies[1], &requests[2]);
    for (int peer = 1; rank == 0 && peer < size; peer++) {
        EACH(i, 2) MPI_Send(&values[i], 1, MPI_INT, peer, 0, copies[i]);
        MPI_Send(NULL, 0, MPI_INT, peer, 0, WORLD);
    }
    for (int i = 1; rank != 0 && i >= 0; i--) {
        MPI_Recv(got, 1, MPI_INT, 0, 0, copies[i], MPI_STATUS_IGNORE);
        CHECK_EQ(got[0], values[i]);
    }
    MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
    CHECK_EQ(sum, size * (size - 1) / 2);
    MPI_Comm_group(copies[0], &group);
    MPI_Comm_create_from_group(group, "a name", MPI_INFO_NULL, MPI_ERRORS_RETURN, &named);
    CHECK_EQ(MPI_Send(NULL, 0, MPI_INT, size, 0, named), MPI_ERR_RANK);
    MPI_Comm_disconnect(&named);
    EACH(i, 2) MPI_Comm_free(&copies[i]);
}

/* A communicator's buffer serves its own sends, and no others. */
static void buffers(void) {
    MPI_Comm comm;
    MPI_Request flush;
    void *address;
    int room, flag;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    CHECK_EQ(MPI_Bsend(sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    MPI_Bsend(sent, LONG, MPI_INT, 0, 0, comm);
    MPI_Comm_iflush_buffer(comm, &flush);
    MPI_Test(&flush, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Recv(got, LONG, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    MPI_Comm_detach_buffer(comm, &address, &room);
    CHECK(address == MPI_BUFFER_AUTOMATIC && memcmp(got, sent, sizeof got) == 0);
    MPI_Comm_free(&comm);
}

static int frees, cancels;

static int on_query(void *state, MPI_Status *status) {
    status->MPI_TAG = *(int *)state;
    return MPI_Status_set_elements(status, MPI_INT, 3);
}
static int on_free(void *state) { return frees++, *(int *)state < 0 ? MPI_ERR_IO : MPI_SUCCESS; }
static int on_cancel(void *state, int complete) { return (void)state, cancels += 1 + complete, MPI_SUCCESS; }

static void *complete_later(void *request) {
    usleep(20000);
    MPI_Grequest_complete(*(MPI_Request *)request);
    return NULL;
}

static void generalised(void) {
    MPI_Request request, copy;
    MPI_Status status;
    int tag = 7, flag, count;
    MPI_Grequest_start(on_query, on_free, on_cancel, &tag, &request);
    MPI_Test(&request, &flag, &status);
    MPI_Cancel(&request);
    CHECK(!flag && cancels == 1);
    copy = request;
#ifdef KERNEL_RMA_SIM
    /* A simulated rank has one thread. */
    complete_later(&copy);
    CHECK_EQ(MPI_Wait(&request, &status), MPI_SUCCESS);
#else
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, complete_later, &copy), 0);
    CHECK_EQ(MPI_Wait(&request, &status), MPI_SUCCESS);
    pthread_join(thread, NULL);
#endif
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(status.MPI_TAG == 7 && count == 3 && frees == 1);

    tag = -1;
    MPI_Grequest_start(on_query, on_free, on_cancel, &tag, &request);
    copy = request;
    MPI_Request_free(&request);
    CHECK_EQ(frees, 1);
    CHECK_EQ(MPI_Grequest_complete(copy), MPI_ERR_IO);
    CHECK_EQ(MPI_Grequest_complete(copy), MPI_ERR_REQUEST);
    CHECK_EQ(frees, 2);
}

int main(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    before = (rank + size - 1) % size, after = (rank + 1) % size;
    EACH(i, LONG) sent[i] = LONG * rank + i;
    matched_probes();
    exchanges_and_queries();
    cancelled_sends_to_oneself();
    freed_messages();
    duplicates();
    buffers();
    generalised();
    return MPI_Finalize();
}
