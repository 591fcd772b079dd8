/* Broadcasts, global sums, a counter under a mutex, domains, remote calls, and gets that are waited
 * on in any order. */
// test: nodes=4,1,3 blackhole="skip='it needs more memory than a tile has'"
#include <armci.h>
#include <gpc.h>

#include "common.h"

enum { LONGEST = 262144 };

#define BROADCAST_AND_SUM(type, sum)                                                              \
    do {                                                                                          \
        type *x = memory;                                                                         \
        for (int i = 0; i < n; i++) x[i] = me == root ? i + root : -1;                            \
        armci_msg_brdcst(x, n * (int)sizeof *x, root);                                            \
        for (int i = 0; i < n; i++) CHECK_EQ(x[i], i + root);                                     \
        for (int i = 0; i < n; i++) x[i] = (type)i * (me + 1);                                    \
        sum(x, n, "+");                                                                           \
        for (int i = 0; i < n; i++) CHECK_EQ(x[i], (long)i * ranks * (ranks + 1) / 2);            \
    } while (0)

static void broadcasts_from_rotating_roots_and_sums(void) {
    void *memory = malloc(LONGEST * sizeof(double));
    for (int n = 1, turn = 0; n <= LONGEST; n *= 8, turn++) {
        int root = turn % ranks;
        BROADCAST_AND_SUM(int, armci_msg_igop);
        BROADCAST_AND_SUM(long, armci_msg_lgop);
        BROADCAST_AND_SUM(double, armci_msg_dgop);
    }
    free(memory);
}

static void a_mutex_loses_no_increment(void) {
    enum { ROUNDS = 40 };
    void *counter[MOST_RANKS];
    int home = ranks - 1;
    share(counter, me == 0 ? sizeof(long) : 0);
    CHECK_EQ(ARMCI_Create_mutexes(me == home ? 3 : 0), 0);
    for (int round = 0; round < ROUNDS; round++) {
        ARMCI_Lock(2, home);
        ARMCI_PutValueLong(ARMCI_GetValueLong(counter[0], 0) + 1, counter[0], 0);
        ARMCI_Unlock(2, home);
    }
    ARMCI_Barrier();
    CHECK_EQ(ARMCI_GetValueLong(counter[0], 0), ROUNDS * ranks);
    CHECK_EQ(ARMCI_Destroy_mutexes(), 0);
    CHECK_EQ(ARMCI_Free(counter[me]), 0);
}

static void ranks_map_to_domains_and_back(void) {
    int seen = 0, own = armci_domain_my_id(ARMCI_DOMAIN_SMP);
    for (int id = 0; id < armci_domain_count(ARMCI_DOMAIN_SMP); id++)
        for (int i = 0; i < armci_domain_nprocs(ARMCI_DOMAIN_SMP, id); i++) {
            int proc = armci_domain_glob_proc_id(ARMCI_DOMAIN_SMP, id, i);
            CHECK_EQ(armci_domain_id(ARMCI_DOMAIN_SMP, proc), id);
            CHECK_EQ(armci_domain_same_id(ARMCI_DOMAIN_SMP, proc), id == own);
            CHECK_EQ(armci_sameclusnode(proc), id == own);
            CHECK_EQ(ARMCI_Same_node(proc), armci_domain_same_id(ARMCI_DOMAIN_SMP, proc));
            if (id == own) CHECK_EQ(armci_domain_glob_proc_id(ARMCI_DOMAIN_SMP, -1, i), proc);
            seen += 1 << proc;
        }
    CHECK_EQ(seen, (1 << ranks) - 1);
    CHECK_EQ(armci_domain_id(ARMCI_DOMAIN_SMP, me), own);
    CHECK_EQ(armci_domain_nprocs(ARMCI_DOMAIN_SMP, -1), armci_domain_nprocs(ARMCI_DOMAIN_SMP, own));
}

/* Replies with both ranks, and the data times the header. It needs its second stage. */
static int scale(int to, int from, void *header, int header_len, void *data, int data_len,
                 void *reply_header, int header_room, int *header_size, void *reply_data,
                 int data_room, int *data_size, int stage) {
    if (stage == GPC_INIT) return GPC_PENDING;
    CHECK(header_len == sizeof(int) && header_room >= (int)sizeof(int));
    ARMCI_Gpc_lock(to);
    CHECK_EQ(ARMCI_Gpc_trylock(to), 0);
    *(int *)reply_header = 100 * to + from;
    for (int i = 0; i < data_len / 4 && i < data_room / 4; i++)
        ((int *)reply_data)[i] = *(int *)header * ((int *)data)[i];
    ARMCI_Gpc_unlock(to);
    *header_size = sizeof(int);
    *data_size = data_len;
    return GPC_DONE;
}

static void a_remote_call_returns_a_header_and_data(void) {
    enum { N = 3000 };
    static int sent[N], got[N + 1];
    int procedure = ARMCI_Gpc_register(scale), factor = me + 2;
    for (int i = 0; i < N; i++) sent[i] = i;
    for (int waits = 0; waits < 2; waits++) {
        int who[2] = {-1, -1};
        gpc_hdl_t handle;
        memset(got, -1, sizeof got);
        ARMCI_Gpc_init_handle(&handle);
        CHECK_EQ(ARMCI_Gpc_exec(procedure, right, &factor, sizeof factor, sent, sizeof sent, who,
                                sizeof who, got, sizeof got, waits ? &handle : NULL), 0);
        ARMCI_Gpc_wait(&handle);
        CHECK(who[0] == 100 * right + me && who[1] == -1 && got[N] == -1);
        for (int i = 0; i < N; i++) CHECK_EQ(got[i], factor * i);
    }

    int who, short_of_room[2] = {-1, -1};
    CHECK_EQ(ARMCI_Gpc_exec(procedure, right, &factor, 4, sent, 8, &who, 4, short_of_room, 4, NULL), FAIL);
    CHECK(short_of_room[0] == -1 && short_of_room[1] == -1);
    ARMCI_Barrier();
    ARMCI_Gpc_release(procedure);
    CHECK(ARMCI_Gpc_register(scale) != procedure);
    CHECK_EQ(ARMCI_Gpc_exec(procedure, right, &factor, 4, sent, 4, &who, 4, got, 4, NULL), FAIL);
}

static void procedures_and_calls_in_flight_are_many(void) {
    enum { MANY = 300 };
    static int procedures[MANY], who[MANY];
    static gpc_hdl_t handles[MANY];
    for (int i = 0; i < MANY; i++) procedures[i] = ARMCI_Gpc_register(scale);
    for (int i = 0; i < MANY; i++) {
        ARMCI_Gpc_init_handle(&handles[i]);
        CHECK_EQ(ARMCI_Gpc_exec(procedures[i], right, &me, sizeof me, NULL, 0, &who[i], sizeof *who,
                                NULL, 0, &handles[i]), 0);
    }
    for (int i = 0; i < MANY; i++) {
        ARMCI_Gpc_wait(&handles[i]);
        CHECK_EQ(who[i], 100 * right + me);
    }
    ARMCI_Barrier();
    for (int i = 0; i < MANY; i++) ARMCI_Gpc_release(procedures[i]);
}

static void gets_are_waited_on_in_any_order(void) {
    enum { EDGE = 24, GETS = 8 };
    void *matrix[MOST_RANKS];
    int *own = share(matrix, EDGE * EDGE * sizeof(int)), *far = matrix[right];
    int tile[GETS][3][5], diagonal[GETS][EDGE - GETS];
    armci_hdl_t handles[2 * GETS];
    for (int i = 0; i < EDGE * EDGE; i++) own[i] = 1000 * me + i;
    ARMCI_Barrier();
    memset(handles, 0xa5, sizeof handles);
    for (int g = 0; g < GETS; g++) {
        void *from[EDGE - GETS], *to[EDGE - GETS];
        for (int i = 0; i < EDGE - GETS; i++) from[i] = far + i * EDGE + i + g, to[i] = &diagonal[g][i];
        armci_giov_t set = {
            .src_ptr_array = from, .dst_ptr_array = to, .ptr_array_len = EDGE - GETS, .bytes = sizeof(int)};
        int count[] = {sizeof tile[0][0], 3}, pitch = EDGE * sizeof(int);
        ARMCI_NbGetS(far + g * EDGE + g, &pitch, tile[g], count, count, 1, right, &handles[g]);
        ARMCI_NbGetV(&set, 1, right, &handles[GETS + g]);
    }
    for (int turn = 0; turn < 2 * GETS; turn++) {
        int which = (turn * 7 + 5) % (2 * GETS), g = which % GETS;
        if (turn % 2) CHECK_EQ(ARMCI_Wait(&handles[which]), 0);
        else while (ARMCI_Test(&handles[which])) {}
        for (int i = 0; which < GETS && i < 15; i++)
            CHECK_EQ(tile[g][i / 5][i % 5], 1000 * right + (g + i / 5) * EDGE + g + i % 5);
        for (int i = 0; which >= GETS && i < EDGE - GETS; i++)
            CHECK_EQ(diagonal[g][i], 1000 * right + i * EDGE + i + g);
    }
    CHECK_EQ(ARMCI_Free(own), 0);
}

int main(int argc, char **argv) {
    ARMCI_Init_args(&argc, &argv);
    learn_place();
    broadcasts_from_rotating_roots_and_sums();
    a_mutex_loses_no_increment();
    ranks_map_to_domains_and_back();
    a_remote_call_returns_a_header_and_data();
    procedures_and_calls_in_flight_are_many();
    gets_are_waited_on_in_any_order();
    ARMCI_Finalize();
    return 0;
}
