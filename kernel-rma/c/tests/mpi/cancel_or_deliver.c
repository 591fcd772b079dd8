/* A message that a probe finds while its send is being cancelled can be received. */
// test: nodes=1
#include "common.h"

int main(void) {
    int sent = 5, received = 0, done, cancelled = 0;
    MPI_Request request;
    MPI_Status status;
    start();
    MPI_Issend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Cancel(&request);
    MPI_Request_get_status(request, &done, &status);
    if (done) MPI_Test_cancelled(&status, &cancelled);
    if (!cancelled) {
        MPI_Probe(0, 0, MPI_COMM_SELF, &status);
        MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        CHECK_EQ(received, sent);
    }
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK_EQ(cancelled, received != sent);
    return MPI_Finalize();
}
