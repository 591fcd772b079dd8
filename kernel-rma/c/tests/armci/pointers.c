/* What Global Arrays assumes: domains are runs of ranks of equal length, and the pointer for a rank
 * in the caller's domain can be loaded and stored. It is a remote address too, wherever it came from. */
// test: nodes=4,3
// test: nodes=4 hosts=abab only=hosts because="it needs two machines"
// test: nodes=3 hosts=aab only=hosts because="it needs two machines"
#include <gpc.h>

#include "common.h"

static void domains_are_equal_runs(void) {
    int each = armci_domain_nprocs(ARMCI_DOMAIN_SMP, 0);
    CHECK_EQ(each * armci_domain_count(ARMCI_DOMAIN_SMP), ranks);
    for (int proc = 0; proc < ranks; proc++) {
        CHECK_EQ(armci_domain_id(ARMCI_DOMAIN_SMP, proc), proc / each);
        CHECK_EQ(armci_domain_glob_proc_id(ARMCI_DOMAIN_SMP, proc / each, proc % each), proc);
        CHECK_EQ(ARMCI_Same_node(proc), proc / each == me / each);
    }
}

/* `all` has the parts of the ranks from `first` on, each of `ranks` ints or more. */
static void neighbours_load_and_store(void *all[], int first) {
    if (me >= first)
        for (int proc = first; proc < ranks; proc++) {
            int *part = all[proc - first];
            if (ARMCI_Same_node(proc)) part[me] = 100 * proc + me;
            else ARMCI_PutValueInt(100 * proc + me, part + me, proc);
        }
    ARMCI_Barrier();
    if (me >= first)
        for (int proc = first; proc < ranks; proc++)
            for (int *part = all[proc - first], writer = first; writer < ranks; writer++) {
                CHECK_EQ(ARMCI_GetValueInt(part + writer, proc), 100 * proc + writer);
                if (ARMCI_Same_node(proc)) CHECK_EQ(part[writer], 100 * proc + writer);
            }
    ARMCI_Barrier();
}

/* Adds 1, 10, 100 and 1000 to the int at `target`, each with another kind of call. */
static void add_in_every_way(int *target, int proc) {
    int one = 1, ten = 10, hundred = 100, old, count[] = {sizeof one, 1}, stride[] = {sizeof one};
    void *from = &one, *to = target;
    armci_giov_t set = {.src_ptr_array = &from, .dst_ptr_array = &to, .ptr_array_len = 1, .bytes = sizeof one};
    ARMCI_Acc(ARMCI_ACC_INT, &one, &one, target, sizeof one, proc);
    ARMCI_AccS(ARMCI_ACC_INT, &ten, &one, stride, target, stride, count, 1, proc);
    ARMCI_AccV(ARMCI_ACC_INT, &hundred, &set, 1, proc);
    ARMCI_Rmw(ARMCI_FETCH_AND_ADD, &old, target, 1000, proc);
}

static void any_ranks_pointer_is_a_remote_address(void) {
    void *all[MOST_RANKS], *theirs[MOST_RANKS];
    int *own = share(all, 64);
    for (int source = 0; source < ranks; source++) {
        memcpy(theirs, all, sizeof all);
        armci_msg_brdcst(theirs, sizeof theirs, source);
        add_in_every_way((int *)theirs[right] + 3, right);
        ARMCI_Barrier();
        CHECK_EQ(own[3], 1111 * (source + 1));
        CHECK(ARMCI_Gpc_translate((int *)theirs[me] + 3, me, source) == own + 3);
        ARMCI_Barrier();
    }
    ARMCI_Free(own);
}

int main(int argc, char **argv) {
    void *all[MOST_RANKS];
    int members[MOST_RANKS];
    ARMCI_Group group;
    ARMCI_Init_args(&argc, &argv);
    learn_place();
    domains_are_equal_runs();
    share(all, 4096 * (me + 1));
    neighbours_load_and_store(all, 0);
    ARMCI_Free(all[me]);

    for (int i = 1; i < ranks; i++) members[i - 1] = i;
    ARMCI_Group_create(ranks - 1, members, &group);
    if (me >= 1) CHECK_EQ(ARMCI_Malloc_group(all, 100 + me, &group), 0);
    neighbours_load_and_store(all, 1);
    if (me >= 1) ARMCI_Free_group(all[me - 1], &group);
    any_ranks_pointer_is_a_remote_address();
    ARMCI_Finalize();
}
