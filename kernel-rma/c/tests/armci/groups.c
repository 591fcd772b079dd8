/* Groups, scopes, messages, and profiling names. */
// test: nodes=4,1,5
// test: nodes=2 link=static
#include <armci.h>

#include "common.h"

static int fences;

void ARMCI_AllFence(void) {
    fences++;
    PARMCI_AllFence();
}

static void a_group_has_its_own_ranks_memory_and_collectives(void) {
    int list[MOST_RANKS], size = 0, found, rank, sum = 0;
    for (int proc = ranks - 1; proc >= 0; proc--)
        if (proc != 1) list[size++] = proc, sum += proc;
    ARMCI_Group group, child, world, usual;
    ARMCI_Group_create(size, list, &group);
    ARMCI_Group_size(&group, &found);
    CHECK_EQ(found, size);
    for (int i = 0; i < size; i++) CHECK_EQ(ARMCI_Absolute_id(&group, i), list[i]);
    CHECK_EQ(ARMCI_Group_rank(&group, &rank), me == 1 ? FAIL : 0);
    if (me != 1) {
        void *all[MOST_RANKS];
        int next = (rank + 1) % size, total = me, last = size - 1;
        CHECK_EQ(list[rank], me);
        CHECK_EQ(ARMCI_Malloc_group(all, sizeof(int), &group), 0);
        ARMCI_PutValueInt(next, all[next], list[next]);
        ARMCI_GroupFence(&group);
        armci_msg_group_barrier(&group);
        CHECK_EQ(*(int *)all[rank], rank);
        CHECK_EQ(ARMCI_Free_group(all[rank], &group), 0);
        /* A string from Fortran has no terminator, so other bytes follow it. */
        armci_msg_group_igop(&total, 1, "+max", &group);
        CHECK_EQ(total, sum);
        total = me + 7;
        armci_msg_group_bcast_scope(SCOPE_ALL, &total, sizeof total, 0, &group);
        CHECK_EQ(total, 7);
        all[rank] = (void *)(uintptr_t)(me + 1);
        armci_exchange_address_grp(all, size, &group);
        for (int i = 0; i < size; i++) CHECK_EQ((uintptr_t)all[i], list[i] + 1);
        ARMCI_Group_set_default(&group);
        ARMCI_Group_create(1, &last, &child);
        CHECK_EQ(ARMCI_Absolute_id(&child, 0), 0);
        ARMCI_Group_free(&child);
    }
    ARMCI_Group_free(&group);
    ARMCI_Group_get_default(&usual);
    ARMCI_Group_get_world(&world);
    CHECK(usual == world);
}

static void operators_have_their_closed_forms(void) {
    int odd = ranks % 2, all = (1 << ranks) - 1;
    const struct { const char *op; long long own, due; } cases[] = {
        {"*", -2, odd ? -all - 1 : all + 1}, {"max", -me, 0},          {"min", -me, 1 - ranks},
        {"absmax", -me - 1, ranks},          {"absmin", -me - 1, 1},   {"or", 1 << me, all},
        {"&", ~(1 << me), ~all},             {"&&", me != 1, ranks < 2}, {"||", me == 1, ranks > 1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        long long x = cases[i].own;
        armci_msg_llgop(&x, 1, cases[i].op);
        CHECK_EQ(x, cases[i].due);
    }
    float x = -0.5f - (float)me;
    armci_msg_fgop(&x, 1, "absmax");
    CHECK(x == (float)ranks - 0.5f);
}

static void scopes_follow_the_domains(void) {
    int first = armci_domain_glob_proc_id(ARMCI_DOMAIN_SMP, -1, 0), near = 1, masters = 1, word = me;
    armci_msg_clus_igop(&near, 1, "+");
    CHECK_EQ(near, armci_domain_nprocs(ARMCI_DOMAIN_SMP, -1));
    armci_msg_gop_scope(SCOPE_MASTERS, &masters, 1, "+", ARMCI_INT);
    CHECK_EQ(masters, me == first ? armci_domain_count(ARMCI_DOMAIN_SMP) : 1);
    armci_msg_clus_brdcst(&word, sizeof word);
    CHECK_EQ(word, first);
}

static void selection_ignores_those_who_do_not_contribute(void) {
    struct { double value; int owner; } low = {-1.5 * me, me}, tie = {3, me};
    int winner = ranks > 1 ? ranks - 2 : 0;
    armci_msg_sel(&low, sizeof low, "min", ARMCI_DOUBLE, me <= winner);
    CHECK(low.value == -1.5 * winner && low.owner == winner);
    armci_msg_sel(&tie, sizeof tie, "max", ARMCI_DOUBLE, me >= winner);
    CHECK_EQ(tie.owner, winner);
    long high[] = {me - 2, me};
    armci_msg_sel(high, sizeof high, "max", ARMCI_LONG, 1);
    CHECK_EQ(high[1], ranks - 1);
}

static void messages_climb_the_tree(void) {
    int root, up, children[2], below = 1, got[2], bytes;
    armci_msg_bintree(SCOPE_ALL, &root, &up, &children[0], &children[1]);
    CHECK(root == 0 && (up < 0) == (me == 0));
    if (children[1] >= 0) armci_msg_rcv(5, got, sizeof got, &bytes, children[1]), below += got[0];
    if (children[0] >= 0) {
        CHECK_EQ(armci_msg_rcvany(5, got, sizeof got, &bytes), children[0]);
        CHECK_EQ(bytes, sizeof(int));
        below += got[0];
    }
    if (up >= 0) armci_msg_snd(5, &below, sizeof below, up);
    else CHECK_EQ(below, ranks);
}

int main(void) {
    for (int life = 0; life < 2; life++) {
        CHECK_EQ(ARMCI_Initialized(), 0);
        ARMCI_Init();
        ARMCI_Init();
        ARMCI_Finalize();
        CHECK_EQ(ARMCI_Initialized(), 1);
        learn_place();
        a_group_has_its_own_ranks_memory_and_collectives();
        operators_have_their_closed_forms();
        scopes_follow_the_domains();
        selection_ignores_those_who_do_not_contribute();
        messages_climb_the_tree();
        ARMCI_AllFence();
        ARMCI_Finalize();
    }
    CHECK_EQ(fences, 2);
    return 0;
}
