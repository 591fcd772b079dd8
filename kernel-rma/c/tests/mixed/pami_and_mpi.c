/* A blocking call of MPI runs PAMI's handlers, and PAMI's advance serves MPI's messages.
 *
 * test: nodes=2
 */
#include <mpi.h>
#include <pami.h>

#include "../pami/common.h"

static atomic_int arrived;

static void on_message(pami_context_t context, void *cookie, const void *header, size_t header_size,
                       const void *data, size_t size, pami_endpoint_t origin, pami_recv_t *recv) {
    (void)header, (void)header_size, (void)data, (void)size, (void)origin, (void)recv;
    count(context, cookie, PAMI_SUCCESS);
}

int main(void) {
    static int numbers[20000];
    atomic_int done = 0;
    start();
    MPI_Init(NULL, NULL);
    handle(0, 0, on_message, &arrived, (pami_dispatch_hint_t){0});
    pami_send_t send = {{{NULL, 0}, {NULL, 0}, 0, {0}, at(1, 0)}, {&done, NULL, count}};
    if (me == 0) {
        OK(PAMI_Send(contexts[0], &send));
        await(&done, 1);
        MPI_Barrier(MPI_COMM_WORLD);
        numbers[19999] = 7;
        MPI_Ssend(numbers, 20000, MPI_INT, 1, 0, MPI_COMM_WORLD);
        OK(PAMI_Send_immediate(contexts[0], &send.send));
    } else {
        MPI_Request request;
        MPI_Irecv(numbers, 20000, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(arrived >= 1);
        await(&arrived, 2);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(numbers[19999], 7);
    }
    finish();
    MPI_Finalize();
}
