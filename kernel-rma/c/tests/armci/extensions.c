/* ARMCI-MPI's extensions, and the order of the fields that its programs initialise by position. */
// test: nodes=4,1,3
#include <armcix.h>
#include <stddef.h>

#include "common.h"

enum { ROUNDS = 10 };

int main(void) {
    void *all[MOST_RANKS];
    ARMCI_Group world, half, copy;
    int rank, size;
    CHECK(offsetof(armci_giov_t, bytes) < offsetof(armci_giov_t, ptr_array_len));
    ARMCI_Init_thread(MPI_THREAD_MULTIPLE);
    learn_place();
    int *counters = share(all, 2 * sizeof(int));

    /* The even and the odd ranks, each in falling order. */
    ARMCI_Group_get_world(&world);
    ARMCIX_Group_split(&world, me % 2, -me, &half);
    ARMCIX_Group_dup(&half, &copy);
    ARMCI_Group_free(&half);
    ARMCI_Group_rank(&copy, &rank);
    ARMCI_Group_size(&copy, &size);
    CHECK_EQ(size, (ranks + 1 - me % 2) / 2);
    CHECK_EQ(rank, size - 1 - me / 2);

    /* Two sets at once, each of which guards a counter that is not updated atomically. */
    int hosts[] = {0, ARMCI_Absolute_id(&copy, 0)};
    armcix_mutex_hdl_t sets[] = {ARMCIX_Create_mutexes_hdl(me == 0, &world), ARMCIX_Create_mutexes_hdl(1, &copy)};
    for (int round = 0; round < 2 * ROUNDS; round++) {
        int which = round % 2, host = hosts[which], *counter = (int *)all[host] + which;
        if (round % 3) ARMCIX_Lock_hdl(sets[which], 0, host);
        else while (ARMCIX_Trylock_hdl(sets[which], 0, host)) ARMCIX_Progress();
        ARMCI_PutValueInt(ARMCI_GetValueInt(counter, host) + 1, counter, host);
        ARMCIX_Unlock_hdl(sets[which], 0, host);
    }
    ARMCI_Barrier();
    ARMCI_Access_begin(counters);
    CHECK_EQ(counters[0], me == hosts[0] ? ROUNDS * ranks : 0);
    CHECK_EQ(counters[1], me == hosts[1] ? ROUNDS * size : 0);
    ARMCI_Access_end(counters);

    if (me == 0) ARMCIX_Lock_hdl(sets[0], 0, 0);
    ARMCI_Barrier();
    if (me != 0) CHECK(ARMCIX_Trylock_hdl(sets[0], 0, 0) != 0);
    ARMCI_Barrier();
    if (me == 0) ARMCIX_Unlock_hdl(sets[0], 0, 0);
    ARMCIX_Destroy_mutexes_hdl(sets[0]);
    ARMCIX_Destroy_mutexes_hdl(sets[1]);
    ARMCI_Finalize();
    return 0;
}
