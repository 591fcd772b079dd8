/* Rank 1 leaves without finalising, by returning, `_exit` or `exec`. It still serves its peers if it
 * has returned, but a wait for something that it will never do fails the job, and names it. */
// test: nodes=3 args="return serve"
// test: nodes=3 args="return receive" status=1 prints="rank 1 has left the job, so rank 0 would wait in MPI_Recv" sim="prints='node 0 waits in MPI_Recv'"
// test: nodes=3 args="return polled" status=1 prints="rank 1 has left the job, so rank 0 would wait in MPI_Recv" sim="skip='rank 2 would send requests for ten virtual minutes'"
// test: nodes=2 args="return lock" status=1 prints="rank 1 has left the job" sim="prints='node 0 waits in MPI_Win_lock'"
// test: nodes=2 args="return fence" status=1 prints="rank 1 has left the job" only=host,sim because="a node judges it as it does a receive" sim="prints='node 0 waits in MPI_Win_fence'"
// test: nodes=2 args="return test" status=1 prints="rank 1 has left the job" only=host,sim because="a node judges it as it does the loop of PAMI" sim="prints='node 0 waits in MPI_Test'"
// test: nodes=2 args="return armci" status=1 prints="rank 1 has left the job" sim="prints='node 0 waits in ARMCI_Barrier'"
// test: nodes=2 args="return a1" status=1 prints="rank 1 has left the job" sim="prints='node 0 waits in'"
// test: nodes=2 args="return pami" status=1 prints="rank 1 has left the job" blackhole="skip='a simulated tile polls too slowly to count as a wait'" sim="prints='node 0 waits in PAMI_Context_advance'"
// test: nodes=2 args="_exit any" status=1 prints="rank 1 " sim="prints='node 0 waits in MPI_Recv'"
// test: nodes=2 args="exec barrier" status=1 prints="rank 1 " only=host because="a node has no exec, and a simulation waits for the new program"
// test: nodes=3 args="_exit finalised"
#include <a1.h>
#include <armci.h>
#include <message.h>
#include <mpi.h>
#include <pami.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static const char *how, *what;

static int is(const char *name)
{
    return !strcmp(what, name);
}

static void leave(void)
{
    if (!strcmp(how, "_exit"))
        _exit(0);
#ifdef __linux__
    if (!strcmp(how, "exec"))
        CHECK(execlp("sleep", "sleep", "100", (char *)NULL) == 0);
#endif
    exit(0);
}

static void set(pami_context_t context, void *flag, pami_result_t result)
{
    (void)context, (void)result;
    *(int *)flag = 1;
}

static void pami(void)
{
    pami_client_t client;
    pami_context_t context;
    pami_geometry_t world;
    pami_configuration_t task = {.name = PAMI_CLIENT_TASK_ID};
    int done = 0;
    pami_xfer_t barrier = {.cb_done = set, .cookie = &done};
    PAMI_Client_create("test", &client, NULL, 0);
    PAMI_Context_createv(client, NULL, 0, &context, 1);
    PAMI_Client_query(client, &task, 1);
    if (task.value.intval == 1)
        leave();
    PAMI_Geometry_world(client, &world);
    PAMI_Geometry_algorithms_query(world, PAMI_XFER_BARRIER, &barrier.algorithm, NULL, 1, NULL, NULL, 0);
    CHECK_EQ(PAMI_Collective(context, &barrier), PAMI_SUCCESS);
    while (!done)
        PAMI_Context_advance(context, 1);
}

static void mpi(void)
{
    int rank, word = 0, *base;
    MPI_Win win;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(sizeof word, sizeof word, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    *base = 10 + rank;
    if (rank == 1 && is("lock"))
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && !is("finalised"))
        leave();
    /* A rank that never waits does not hide the wait of another. */
    while (rank == 2 && is("receive"))
        sleep(1);
    /* Nor does one that gives the waiting rank and the leaver requests to serve. */
    for (int target = 0; rank == 2 && is("polled"); target = 1 - target) {
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
        MPI_Fetch_and_op(NULL, &word, MPI_INT, target, 0, MPI_NO_OP, win);
        MPI_Win_unlock(target, win);
    }
    if (is("receive") || is("any") || is("polled"))
        MPI_Recv(&word, 1, MPI_INT, is("any") ? MPI_ANY_SOURCE : 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (is("barrier"))
        MPI_Barrier(MPI_COMM_WORLD);
    if (is("fence"))
        MPI_Win_fence(0, win);
    if (is("test"))
        MPI_Irecv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    while (is("test") && !word)
        MPI_Test(&request, &word, MPI_STATUS_IGNORE);
    if (rank != 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        /* The other rank waits for the lock, for longer than a wait for a leaver may last. */
        if (is("serve"))
            sleep(rank == 0 ? 5 : 0);
        MPI_Get(&word, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Win_unlock(1, win);
        CHECK_EQ(word, 11);
    }
    MPI_Finalize();
    if (rank == 1)
        leave();
    if (is("finalised"))
        sleep(3);
    exit(0);
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 3);
    how = argv[1], what = argv[2];
    if (is("pami")) {
        pami();
    } else if (is("armci")) {
        ARMCI_Init();
        if (armci_msg_me() == 1)
            leave();
        ARMCI_Barrier();
    } else if (is("a1")) {
        A1_Initialize(A1_THREAD_SINGLE);
        if (A1_Process_id(A1_GROUP_WORLD) == 1)
            leave();
        A1_Barrier_group(A1_GROUP_WORLD);
    } else {
        mpi();
    }
    CHECK(!"a collective has ended without rank 1");
}
