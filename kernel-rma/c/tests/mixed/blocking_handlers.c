/* A call that waits, made from a function that the runtime calls, ends the job at once. */
// test: nodes=2 args=operation status=101 prints="a blocking call was made inside a handler" one-host="the rank fails by itself"
// test: nodes=1 args=procedure status=101 prints="a blocking call was made inside a handler"
// test: nodes=1 args=dispatch status=1 prints="PAMI_Context_advance: a context was advanced inside one of its own"
#include <armci.h>
#include <gpc.h>
#include <mpi.h>
#include <pami.h>
#include <string.h>

#include "../check.h"

static void operation(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
    MPI_Barrier(MPI_COMM_WORLD);
}

static void reduce(void) {
    int word = 0;
    MPI_Op op;
    MPI_Init(NULL, NULL);
    MPI_Op_create(operation, 1, &op);
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, op, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}

static int procedure(int to, int from, void *header, int header_size, void *data, int size,
                     void *reply_header, int header_room, int *reply_header_size, void *reply,
                     int room, int *reply_size, int stage) {
    (void)to, (void)from, (void)header, (void)header_size, (void)data, (void)size, (void)stage;
    (void)reply_header, (void)header_room, (void)reply_header_size, (void)reply, (void)room;
    (void)reply_size;
    ARMCI_AllFence();
    return GPC_DONE;
}

static void call(void) {
    CHECK_EQ(ARMCI_Init(), 0);
    ARMCI_Gpc_exec(ARMCI_Gpc_register(procedure), 0, NULL, 0, NULL, 0, NULL, 0, NULL, 0, NULL);
}

static void dispatch(pami_context_t context, void *cookie, const void *header, size_t header_size,
                     const void *data, size_t size, pami_endpoint_t origin, pami_recv_t *recv) {
    (void)cookie, (void)header, (void)header_size, (void)data, (void)size, (void)origin, (void)recv;
    for (;;) CHECK_EQ(PAMI_Context_advance(context, 1), PAMI_INVAL);
}

static void send_to_self(void) {
    pami_client_t client;
    pami_context_t context;
    pami_send_immediate_t send = {0};
    pami_dispatch_callback_function function = {.p2p = dispatch};
    CHECK_EQ(PAMI_Client_create("test", &client, NULL, 0), PAMI_SUCCESS);
    CHECK_EQ(PAMI_Context_createv(client, NULL, 0, &context, 1), PAMI_SUCCESS);
    CHECK_EQ(PAMI_Dispatch_set(context, 0, function, NULL, (pami_dispatch_hint_t){0}), PAMI_SUCCESS);
    CHECK_EQ(PAMI_Endpoint_create(client, 0, 0, &send.dest), PAMI_SUCCESS);
    CHECK_EQ(PAMI_Send_immediate(context, &send), PAMI_SUCCESS);
    for (;;) PAMI_Context_advance(context, 1);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    if (strcmp(argv[1], "operation") == 0) reduce();
    if (strcmp(argv[1], "procedure") == 0) call();
    if (strcmp(argv[1], "dispatch") == 0) send_to_self();
    return CHECK_FAILED;
}
