/* The first ranks to leave MPI_Init send more than there is room for to those that are still in it. */
// test: nodes=12,2 only=host because="its sends count on being buffered, which on a torus holds only up to 504 bytes"
#include "common.h"

enum { MESSAGES = 12, INTS = 2000 };

int main(void) {
    static int data[INTS];
    start();
    EACH(message, MESSAGES * size) {
        data[INTS - 1] = rank + message / size;
        MPI_Send(data, INTS, MPI_INT, message % size, 0, WORLD);
    }
    EACH(message, MESSAGES * size) {
        MPI_Recv(data, INTS, MPI_INT, message % size, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(data[INTS - 1], message % size + message / size);
    }
    return MPI_Finalize();
}
