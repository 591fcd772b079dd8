/* Races in A1, on three ranks. */
#include <a1.h>

#include "planted.h"

enum { BYTES = 64 };

static int rank, next;
static void *parts[3];
static char buffer[BYTES];

// CASE result_read_early: Use A1_Wait_handle
static void result_read_early(void) {
    A1_handle_t handle;
    A1_Allocate_handle(&handle);
    A1_NbGet(next, parts[next], buffer, BYTES, handle); // RACE
    if (fixed)
        A1_Wait_handle(handle);
    used = buffer[BYTES - 1]; // RACE
    A1_Wait_handle(handle);
}

// CASE barrier_without_flush: Use A1_Flush
static void barrier_without_flush(void) {
    A1_Put(next, buffer, parts[next], BYTES); // RACE
    (fixed ? A1_Sync_group : A1_Barrier_group)(A1_GROUP_WORLD);
    used = *(char *)parts[rank]; // RACE
    A1_Barrier_group(A1_GROUP_WORLD);
}

int main(int argc, char **argv) {
    choose(argc, argv);
    CHECK_EQ(A1_Initialize(A1_THREAD_SINGLE), 0);
    rank = A1_Process_id(A1_GROUP_WORLD), next = (rank + 1) % 3;
    CHECK_EQ(A1_Alloc_segment(&parts[rank], BYTES), 0);
    memset(parts[rank], 0, BYTES);
    A1_Exchange_segments(A1_GROUP_WORLD, parts);
    OFFER(result_read_early);
    OFFER(barrier_without_flush);
    CHECK(found);
    A1_Sync_group(A1_GROUP_WORLD);
    return A1_Finalize();
}
