/* Races in ARMCI, on three ranks. */
#include <armci.h>
#include <message.h>

#include "planted.h"

enum { INTS = 256, FLAG = INTS - 1, BYTES = 10 * sizeof(int) };

static int rank, *parts[3], buffer[INTS];

// CASE source_reused: Use ARMCI_Wait
static void source_reused(void) {
    armci_hdl_t handle;
    ARMCI_INIT_HANDLE(&handle);
    ARMCI_NbPut(buffer, parts[(rank + 1) % 3], BYTES, (rank + 1) % 3, &handle); // RACE
    if (fixed)
        ARMCI_Wait(&handle);
    buffer[0] = 1; // RACE
    ARMCI_Wait(&handle);
}

// CASE missing_fence: Use ARMCI_Fence
static void missing_fence(void) {
    if (rank == 0) {
        ARMCI_Put(buffer, parts[1], BYTES, 1); // RACE
        if (fixed)
            ARMCI_Fence(1);
        armci_msg_snd(0, buffer, 1, 1);
    } else if (rank == 1) {
        armci_msg_rcv(0, buffer, 1, NULL, 0);
        used = parts[1][9]; // RACE
        armci_msg_snd(0, buffer, 1, 0);
    }
    if (rank == 0)
        armci_msg_rcv(0, buffer, 1, NULL, 1);
}

// CASE update_without_a_mutex: of the memory from ARMCI_Malloc
static void update_without_a_mutex(void) {
    ARMCI_Create_mutexes(3);
    ARMCI_Lock(fixed ? 0 : rank, 0);
    ARMCI_Put(buffer, parts[0], BYTES, 0); // RACE
    ARMCI_Unlock(fixed ? 0 : rank, 0);
    ARMCI_Barrier();
    ARMCI_Destroy_mutexes();
}

// CASE data_read_before_its_flag: as the target of ARMCI_Put_flag
static void data_read_before_its_flag(void) {
    if (rank == 0) {
        ARMCI_Put_flag(buffer, parts[1], BYTES, &parts[1][FLAG], 1, 1); // RACE
    } else if (rank == 1) {
        while (fixed && !parts[1][FLAG])
            ARMCI_AllFence();
        used = parts[1][0]; // RACE
    }
}

// CASE source_given_back: as the buffer of ARMCI_Free_local
static void source_given_back(void) {
    void *block = ARMCI_Malloc_local(BYTES);
    ARMCI_NbPut(block, parts[(rank + 1) % 3], BYTES, (rank + 1) % 3, NULL); // RACE
    if (fixed)
        ARMCI_WaitAll();
    ARMCI_Free_local(block); // RACE
}

// CASE result_copied_early: as the buffer of ARMCI_Copy
static void result_copied_early(void) {
    ARMCI_NbGet(parts[(rank + 1) % 3], buffer, BYTES, (rank + 1) % 3, NULL); // RACE
    if (fixed)
        ARMCI_WaitAll();
    ARMCI_Copy(buffer, &buffer[100], BYTES); // RACE
}

int main(int argc, char **argv) {
    choose(argc, argv);
    ARMCI_Init_args(&argc, &argv);
    rank = armci_msg_me();
    CHECK_EQ(ARMCI_Malloc((void **)parts, sizeof buffer), 0);
    memset(parts[rank], 0, sizeof buffer);
    ARMCI_Barrier();
    OFFER(source_reused);
    OFFER(missing_fence);
    OFFER(update_without_a_mutex);
    OFFER(data_read_before_its_flag);
    OFFER(source_given_back);
    OFFER(result_copied_early);
    CHECK(found);
    ARMCI_Barrier();
    ARMCI_Free(parts[rank]);
    ARMCI_Finalize();
    return 0;
}
