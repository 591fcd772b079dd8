/* All four interfaces in one program, started and ended in several orders, each advancing the others.
 * The arguments give the two orders: m for MPI, r for ARMCI, a for A1 and p for PAMI. */
// test: nodes=2 args="mrap parm"
// test: nodes=3 args="parm parm"
// test: nodes=2 args="ampr rmap"
// test: nodes=2 args="rpma mapr" link=static
// test: nodes=2 args="mrap parm" options="--fault non-coherent" only=bare-metal,sim because="it needs the model" blackhole="skip='it needs the model'"
#include <a1.h>
#include <armci.h>
#include <mpi.h>
#include <pami.h>

#include "check.h"

enum { DISPATCH = 3 };

static int me, ranks;
static pami_client_t client;
static pami_context_t context;
static volatile int arrived, delivered;

static void on_message(pami_context_t where, void *cookie, const void *header, size_t header_size,
                       const void *data, size_t data_size, pami_endpoint_t origin, pami_recv_t *recv)
{
    (void)cookie, (void)header, (void)data, (void)origin, (void)recv;
    CHECK(where == context && header_size == sizeof me && data_size == 0);
    arrived++;
}

static void on_delivery(pami_context_t where, void *cookie, pami_result_t result)
{
    (void)where, (void)cookie;
    CHECK_EQ(result, PAMI_SUCCESS);
    delivered++;
}

static void initialise(char interface)
{
    if (interface == 'm')
        CHECK_EQ(MPI_Init(NULL, NULL), MPI_SUCCESS);
    if (interface == 'r')
        CHECK_EQ(ARMCI_Init(), 0);
    if (interface == 'a')
        CHECK_EQ(A1_Initialize(A1_THREAD_SINGLE), A1_SUCCESS);
    if (interface == 'p') {
        pami_dispatch_callback_function handler = {.p2p = on_message};
        pami_dispatch_hint_t hints = {0};
        CHECK_EQ(PAMI_Client_create("mixed", &client, NULL, 0), PAMI_SUCCESS);
        CHECK_EQ(PAMI_Context_createv(client, NULL, 0, &context, 1), PAMI_SUCCESS);
        CHECK_EQ(PAMI_Dispatch_set(context, DISPATCH, handler, NULL, hints), PAMI_SUCCESS);
    }
}

/* Sends rank 1 a message, and waits until its handler has run there. */
static void deliver(void)
{
    int before = delivered;
    pami_send_t send = {0};
    send.send.header.iov_base = &me;
    send.send.header.iov_len = sizeof me;
    send.send.dispatch = DISPATCH;
    send.events.remote_fn = on_delivery;
    CHECK_EQ(PAMI_Endpoint_create(client, 1, 0, &send.send.dest), PAMI_SUCCESS);
    CHECK_EQ(PAMI_Send(context, &send), PAMI_SUCCESS);
    while (delivered == before)
        PAMI_Context_advance(context, 10);
}

/* Rank 1 waits in the interface's barrier, which rank 0 enters only once PAMI has served it. */
static void barriers_advance_pami(void)
{
    for (int round = 1; round <= 3; round++) {
        if (me == 0)
            deliver();
        if (round == 1)
            CHECK_EQ(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
        if (round == 2)
            ARMCI_Barrier();
        if (round == 3)
            CHECK_EQ(A1_Barrier_group(A1_GROUP_WORLD), A1_SUCCESS);
        CHECK(me == 1 ? arrived >= round : arrived == 0);
    }
}

/* Rank 1 only advances PAMI, while rank 0 adds to one of its statics through MPI and A1, and to a
 * segment through ARMCI and A1. */
static void pami_advances_the_others(void)
{
    static int word;
    void *words[ranks], *segments[ranks];
    MPI_Win window;
    words[me] = &word;
    CHECK_EQ(A1_Exchange_segments(A1_GROUP_WORLD, words), A1_SUCCESS);
    CHECK_EQ(ARMCI_Malloc(segments, sizeof(int)), 0);
    *(int *)segments[me] = 0;
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (me == 0) {
        int one = 1, old[4];
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Fetch_and_op(&one, &old[0], MPI_INT, 1, 0, MPI_SUM, window);
        MPI_Win_unlock(1, window);
        CHECK_EQ(A1_Rmw(1, &one, &old[1], words[1], 4, A1_FETCH_AND_ADD, A1_INT32), A1_SUCCESS);
        CHECK_EQ(ARMCI_Rmw(ARMCI_FETCH_AND_ADD, &old[2], segments[1], 5, 1), 0);
        CHECK_EQ(A1_Rmw(1, &one, &old[3], segments[1], 4, A1_FETCH_AND_ADD, A1_INT32), A1_SUCCESS);
        CHECK(old[0] == 0 && old[1] == 1 && old[2] == 0 && old[3] == 5);
        deliver();
    }
    while (me == 1 && arrived < 4)
        PAMI_Context_advance(context, 10);
    MPI_Win_free(&window);
    CHECK(me != 1 || (word == 2 && *(int *)segments[me] == 6));
    CHECK_EQ(ARMCI_Free(segments[me]), 0);
}

/* Each interface still works when those before it have ended. */
static void finalise(char interface)
{
    int sum = 0;
    if (interface == 'm') {
        MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQ(sum, ranks * (ranks - 1) / 2);
        CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
    }
    if (interface == 'r') {
        ARMCI_Barrier();
        ARMCI_Finalize();
    }
    if (interface == 'a') {
        CHECK_EQ(A1_Allreduce_group(A1_GROUP_WORLD, 1, A1_SUM, A1_INT32, &me, &sum), A1_SUCCESS);
        CHECK_EQ(sum, ranks * (ranks - 1) / 2);
        CHECK_EQ(A1_Finalize(), A1_SUCCESS);
    }
    if (interface == 'p') {
        if (me == 0)
            deliver();
        while (me == 1 && arrived < 5)
            PAMI_Context_advance(context, 10);
        CHECK_EQ(PAMI_Context_destroyv(&context, 1), PAMI_SUCCESS);
        CHECK_EQ(PAMI_Client_destroy(&client), PAMI_SUCCESS);
    }
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 3);
    for (int i = 0; i < 4; i++)
        initialise(argv[1][i]);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(A1_Process_id(A1_GROUP_WORLD) == me && A1_Process_total(A1_GROUP_WORLD) == ranks);
    barriers_advance_pami();
    pami_advances_the_others();
    for (int i = 0; i < 4; i++)
        finalise(argv[2][i]);
    return 0;
}
