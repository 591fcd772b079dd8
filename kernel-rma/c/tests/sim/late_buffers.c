/* Under the fault late-buffers, a buffer that is used before its operation is complete gives a wrong value. */
// test: nodes=2 options="--fault late-buffers" only=sim because="only the simulator has this fault"
#include <a1.h>
#include <armci.h>
#include <mpi.h>

#include "../check.h"

enum { MOST = 16384 };
/* In ints: around the limits of an inline put, a packet, a ring and a chunk. */
static const int COUNTS[] = {1, 2, 8, 9, 124, 129, 2048, MOST};

enum call {
    PUT, STRIDED_PUT, RPUT, ACCUMULATE, STRIDED_ACCUMULATE, NB_PUT, NB_ACC, A1_NB_PUT,
    /* From here on, the buffer takes a result. */
    GET, STRIDED_GET, FETCH, NB_GET, A1_NB_GET, CALLS
};

static int buffer[MOST], peer, *parts[2];
static MPI_Win window;
static MPI_Datatype every_other;
static MPI_Request request;
static armci_hdl_t handle;
static A1_handle_t a1_handle;

static void start(enum call call, int count) {
    int bytes = count * (int)sizeof(int), one = 1, *remote = parts[peer];
    MPI_Datatype type = call == STRIDED_PUT || call == STRIDED_ACCUMULATE || call == STRIDED_GET
                            ? every_other
                            : MPI_INT;
    switch (call) {
    case PUT:
    case STRIDED_PUT: MPI_Put(buffer, count, MPI_INT, peer, 0, count, type, window); break;
    case RPUT: MPI_Rput(buffer, count, MPI_INT, peer, 0, count, type, window, &request); break;
    case ACCUMULATE:
    case STRIDED_ACCUMULATE:
        MPI_Accumulate(buffer, count, MPI_INT, peer, 0, count, type, MPI_SUM, window);
        break;
    case GET:
    case STRIDED_GET: MPI_Get(buffer, count, MPI_INT, peer, 0, count, type, window); break;
    case FETCH:
        MPI_Get_accumulate(NULL, 0, type, buffer, count, type, peer, 0, count, type, MPI_NO_OP, window);
        break;
    case NB_PUT: ARMCI_NbPut(buffer, remote, bytes, peer, &handle); break;
    case NB_ACC: ARMCI_NbAcc(ARMCI_ACC_INT, &one, buffer, remote, bytes, peer, &handle); break;
    case NB_GET: ARMCI_NbGet(remote, buffer, bytes, peer, &handle); break;
    case A1_NB_PUT: CHECK_EQ(A1_NbPut(peer, buffer, remote, bytes, a1_handle), A1_SUCCESS); break;
    default: CHECK_EQ(A1_NbGet(peer, remote, buffer, bytes, a1_handle), A1_SUCCESS);
    }
}

static void complete_locally(enum call call) {
    switch (call) {
    case RPUT: MPI_Wait(&request, MPI_STATUS_IGNORE); break;
    case NB_PUT:
    case NB_ACC:
    case NB_GET: ARMCI_Wait(&handle); break;
    case A1_NB_PUT:
    case A1_NB_GET: CHECK_EQ(A1_Wait_handle(a1_handle), A1_SUCCESS); break;
    default: MPI_Win_flush_local(peer, window);
    }
}

static void fill(int *array, int count, int value) {
    for (int i = 0; i < count; i++) array[i] = value;
}

static int sum(const int *array, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) total += array[i];
    return total;
}

static void misuse(enum call call, int count, int *own) {
    int fetches = call >= GET;
    fill(buffer, MOST, fetches ? 0 : 1);
    fill(own, 2 * MOST, fetches ? 3 : 0);
    MPI_Barrier(MPI_COMM_WORLD);
    start(call, count);
    MPI_Barrier(MPI_COMM_WORLD);
    /* The bug. A barrier completes nothing. */
    if (fetches) CHECK_EQ(sum(buffer, MOST), 0);
    else fill(buffer, MOST, 2);
    complete_locally(call);
    /* What the program may do now. */
    if (fetches) CHECK_EQ(sum(buffer, MOST), 3 * count);
    else fill(buffer, MOST, 7);
    MPI_Win_flush_all(window);
    ARMCI_Barrier();
    if (!fetches) CHECK_EQ(sum(own, 2 * MOST), 2 * count);
}

int main(void) {
    int rank;
    MPI_Init(NULL, NULL);
    CHECK_EQ(ARMCI_Init(), 0);
    CHECK_EQ(A1_Initialize(A1_THREAD_SINGLE), A1_SUCCESS);
    CHECK_EQ(A1_Allocate_handle(&a1_handle), A1_SUCCESS);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other);
    MPI_Type_commit(&every_other);
    CHECK_EQ(ARMCI_Malloc((void **)parts, 2 * sizeof buffer), 0);
    MPI_Win_create(parts[rank], 2 * sizeof buffer, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (enum call call = PUT; call < CALLS; call++)
        for (size_t i = 0; i < sizeof COUNTS / sizeof *COUNTS; i++) misuse(call, COUNTS[i], parts[rank]);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Type_free(&every_other);
    CHECK_EQ(ARMCI_Free(parts[rank]), 0);
    CHECK_EQ(A1_Finalize(), A1_SUCCESS);
    ARMCI_Finalize();
    MPI_Finalize();
    return 0;
}
