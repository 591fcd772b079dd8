/* A forked child has a copy of the runtime's memory, as it has of malloc's: neither it nor its parent
 * sees what the other stores. With an argument it runs under `ulimit -v`. */
// test: nodes=2 only=host because="it forks"
// test: nodes=2 options=--symmetric only=host because="it forks"
// test: nodes=2 args=limited only=host because="it forks"
#define _GNU_SOURCE
#include <a1.h>
#include <armci.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../mpi/common.h"

enum { BYTES = 3 << 20, LAST = BYTES / sizeof(int) - 1, KINDS = 5 };

int main(int argc, char **argv) {
    struct rlimit limit = {4000000L << 10, 4000000L << 10};
    volatile int *blocks[KINDS];
    void *parts[2];
    MPI_Win allocated, shared;
    MPI_Comm node;
    int stored[2], status;
    char byte = 0;
    if (argc > 1) CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(size == 2 && ARMCI_Init() == 0 && A1_Initialize(A1_THREAD_SINGLE) == A1_SUCCESS);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &blocks[0]);
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, WORLD, &blocks[1], &allocated);
    MPI_Win_allocate_shared(BYTES, 1, MPI_INFO_NULL, node, &blocks[2], &shared);
    CHECK_EQ(A1_Alloc_segment((void **)&blocks[3], BYTES), A1_SUCCESS);
    CHECK_EQ(ARMCI_Malloc(parts, BYTES), 0);
    blocks[4] = parts[rank];
    EACH(kind, KINDS) blocks[kind][0] = blocks[kind][LAST] = 10 + kind;
    ARMCI_Barrier();

    CHECK_EQ(pipe(stored), 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        int right = read(stored[0], &byte, 1) == 1;
        EACH(kind, KINDS) {
            right &= blocks[kind][0] == 10 + kind && blocks[kind][LAST] == 10 + kind;
            right &= blocks[kind][LAST / 2] != -1;
            blocks[kind][0] = -2;
        }
        if (ARMCI_Same_node(1 - rank)) *(volatile int *)parts[1 - rank] = -2;
        exit(!right);
    }
    /* The middle is a page that nobody had touched at the fork. */
    EACH(kind, KINDS) blocks[kind][LAST / 2] = blocks[kind][LAST] = -1;
    CHECK_EQ(write(stored[1], &byte, 1), 1);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    ARMCI_Barrier();
    EACH(kind, KINDS) CHECK_EQ(blocks[kind][0], 10 + kind);

    /* The parents still share their memory. */
    CHECK_EQ(ARMCI_GetValueInt((int *)parts[1 - rank] + LAST, 1 - rank), -1);
    MPI_Win_free(&shared);
    MPI_Win_free(&allocated);
    A1_Finalize();
    ARMCI_Finalize();
    MPI_Finalize();
}
