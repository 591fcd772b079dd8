/* A Linux rank can have as much memory as the machine, and what it frees goes back to the system.
 * With an argument it runs under that `ulimit -v`, in MiB, and under `ulimit -f`. */
// test: nodes=2 only=host because="it counts resident pages"
// test: nodes=3 args=3900 only=host because="it sets resource limits"
#define _GNU_SOURCE
#include <a1.h>
#include <armci.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "../mpi/common.h"

#define MIB (1L << 20)

enum kind { SHARED, ALLOCATED, PLAIN, SMALL_BLOCKS, ARMCI, SEGMENT, KINDS };

static MPI_Comm node;

static long resident(void) {
    long all, pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%ld %ld", &all, &pages) == 2);
    fclose(file);
    return pages * 4096;
}

/* Up to 32 MiB of freed pages are kept for reuse. */
static void freed_memory_is_returned(enum kind kind, long bytes) {
    enum { BLOCKS = 20000 };
    static char *blocks[BLOCKS];
    void *parts[8];
    MPI_Win win;
    long before = resident(), count = kind == SMALL_BLOCKS ? BLOCKS : 1;
    if (kind == SHARED) MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, node, blocks, &win);
    if (kind == ALLOCATED) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, blocks, &win);
    if (kind == PLAIN || kind == SMALL_BLOCKS)
        EACH(i, count) MPI_Alloc_mem(bytes / count, MPI_INFO_NULL, &blocks[i]);
    if (kind == ARMCI) CHECK_EQ(ARMCI_Malloc(parts, bytes), 0);
    if (kind == ARMCI) blocks[0] = parts[rank];
    if (kind == SEGMENT) CHECK_EQ(A1_Alloc_segment((void **)blocks, (int)bytes), A1_SUCCESS);
    EACH(i, count) for (long at = 0; at < bytes / count; at += 4096) blocks[i][at] = 1;
    CHECK(resident() - before > bytes - 40 * MIB);

    if (kind == SHARED || kind == ALLOCATED) MPI_Win_free(&win);
    /* In an order that leaves many gaps on the way. */
    if (kind == PLAIN || kind == SMALL_BLOCKS) EACH(i, count) MPI_Free_mem(blocks[i * 7919L % count]);
    if (kind == ARMCI) ARMCI_Free(blocks[0]);
    if (kind == SEGMENT) CHECK_EQ(A1_Free_segment(blocks[0]), A1_SUCCESS);
    CHECK(resident() - before < 40 * MIB);
}

/* Each rank puts a number into the last bytes of the next one's window, which stays mostly untouched. */
static void window_of(MPI_Aint bytes, int shared) {
    MPI_Comm comm = shared ? node : WORLD;
    MPI_Win win;
    char *base, *kept;
    int me, members, found;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
    (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(bytes, 1, MPI_INFO_NULL, comm, &base, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&me, 1, MPI_INT, (me + 1) % members, bytes - 4, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    memcpy(&found, base + bytes - 4, 4);
    CHECK_EQ(found, (me + members - 1) % members);
    /* A small block that stays must not keep the window's room from being used again. */
    MPI_Alloc_mem(4096, MPI_INFO_NULL, &kept);
    MPI_Win_free(&win);
}

/* All the parts of this window would fit in the address space, but then little else would. */
static void peers_leave_room_for_malloc(long room) {
    MPI_Win win;
    char *base;
    MPI_Win_allocate(room / 5, 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_fence(0, win);
    EACH(peer, size) MPI_Put(&rank, 1, MPI_INT, peer, 4 * rank, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    EACH(peer, size) CHECK_EQ(((int *)base)[peer], peer);
    void *volatile block = malloc(room / 20 * 9);
    CHECK(block != NULL);
    free(block);
    MPI_Win_free(&win);
}

static void segments_have_equal_addresses_and_can_be_put_to(void) {
    void *all[8];
    for (int mib = 100; mib <= 900; mib += 200) {
        int *large, *kept, last = mib * (MIB / 4) - 1;
        CHECK_EQ(A1_Alloc_segment((void **)&large, mib * MIB), A1_SUCCESS);
        CHECK_EQ(A1_Alloc_segment((void **)&kept, 4096), A1_SUCCESS);
        all[rank] = large;
        A1_Exchange_segments(A1_GROUP_WORLD, all);
        EACH(peer, size) CHECK(all[peer] == large);
        A1_Put((rank + 1) % size, &mib, large + last, sizeof mib);
        A1_AllFence();
        CHECK_EQ(large[last], mib);
        A1_Free_segment(large);
    }
}

static void limit(int resource, long bytes) {
    struct rlimit limit = {bytes, bytes};
    CHECK_EQ(setrlimit(resource, &limit), 0);
}

int main(int argc, char **argv) {
    long room = argc > 1 ? atol(argv[1]) * MIB : 0;
    struct sysinfo machine;
    if (room) limit(RLIMIT_AS, room);
    if (room) limit(RLIMIT_FSIZE, 500 * MIB);
    start();
    CHECK(size <= 8 && ARMCI_Init() == 0 && A1_Initialize(A1_THREAD_SINGLE) == A1_SUCCESS);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    if (room) {
        /* The runtime leaves the address space to the program, before and after using it itself. */
        void *volatile block = malloc(room * 3 / 4);
        CHECK(block != NULL);
        free(block);
        MPI_Alloc_mem(room * 3 / 4, MPI_INFO_NULL, (void *)&block);
        MPI_Free_mem(block);
        CHECK((block = malloc(room * 3 / 4)) != NULL);
        free(block);
    }
    EACH(kind, KINDS) freed_memory_is_returned((enum kind)kind, 96 * MIB);
    segments_have_equal_addresses_and_can_be_put_to();
    if (room) {
        window_of(room / 16, 1);
        /* No rank has room to map a neighbour's part, so the put travels as a packet. */
        window_of(room / 2, 0);
        /* Here parts are mapped, and their addresses come back with the window. */
        window_of(room / 5, 0);
        window_of(room / 5, 1);
        peers_leave_room_for_malloc(room);
        void *volatile block = malloc(room / 3 * 2);
        CHECK(block != NULL);
        free(block);
    } else {
        CHECK_EQ(sysinfo(&machine), 0);
        long most = (long)(machine.totalram * machine.mem_unit) / 10 * 9 / 4096 * 4096;
        for (int step = 1; step <= 40; step++) window_of(most / 40 * step, 0);
        window_of(most / size, 1);
    }
    A1_Finalize();
    ARMCI_Finalize();
    MPI_Finalize();
}
