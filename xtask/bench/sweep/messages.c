/* Two-sided messages: round trips, exchanges and streams. */
#include "sweep.h"

enum { HERE = 3, THERE = 13, STREAM = 60, GUARD = 64 };

static int bytes;

static void receive(void) {
    MPI_Recv(result + THERE, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void round_trip(void) {
    if (rank == 1) receive();
    MPI_Send(source + HERE, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
    if (rank == 0) receive();
}

static void synchronous(void) {
    if (rank == 1) receive();
    MPI_Ssend(source + HERE, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
    if (rank == 0) receive();
}

static void sendrecv(void) {
    MPI_Sendrecv(source + HERE, bytes, MPI_BYTE, !rank, 0, result + THERE, bytes, MPI_BYTE, !rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void exchange(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(result + THERE, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(source + HERE, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

/* Rank 0 sends the bytes in STREAM messages, and waits for an empty answer. */
static void stream(void) {
    MPI_Request requests[STREAM];
    MPI_Status statuses[STREAM];
    for (int i = 0, each = bytes / STREAM; i < STREAM; i++) {
        if (rank == 0) MPI_Isend(source + HERE + i * each, each, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else MPI_Irecv(result + THERE + i * each, each, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(STREAM, requests, statuses);
    if (rank == 1) MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    else MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send(const char *name, int size, void (*step)(void)) {
    if (!row("message", size, "%s", name)) return;
    bytes = size;
    fill(source + HERE, bytes, rank);
    fill(result, THERE + bytes + GUARD, 2);
    step();
    if (rank == 1 || step != stream) require(holds(result + THERE, bytes, !rank, 0));
    require(holds(result, THERE, 2, 0) && holds(result + THERE + bytes, GUARD, 2, THERE + bytes));
    measure(BOTH, step);
}

void sweep_messages(void) {
    static const int sizes[] = {1, 24, 300, 3000, 20000, 150000, 1000003, 4000037, LONGEST};
    static const int some[] = {24, 3000, 20000, 150000, 4000037}, streamed[] = {8, 100, 2000, 30000};
    EACH(size, sizes) send("round_trip", *size, round_trip);
    EACH(size, some) {
        send("synchronous", *size, synchronous);
        send("sendrecv", *size, sendrecv);
        send("exchange", *size, exchange);
    }
    EACH(size, streamed) send("stream", *size * STREAM, stream);
}
