/* A message that a probe finds while its send is being cancelled can be received. */
// test: nodes=1
#include "common.h"

int main(void) {
    int sent = 5, received = 0, done, found = 0, cancelled = 0;
    MPI_Request request;
    MPI_Status status;
    start();
    MPI_Issend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Cancel(&request);
    /* On a torus, the cancellation may still succeed after the first look. */
    while (!cancelled && !found) {
        MPI_Request_get_status(request, &done, &status);
        if (done) MPI_Test_cancelled(&status, &cancelled);
        if (!cancelled) MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, &status);
    }
    if (found) {
        MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        CHECK_EQ(received, sent);
    }
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK_EQ(cancelled, received != sent);
    return MPI_Finalize();
}
