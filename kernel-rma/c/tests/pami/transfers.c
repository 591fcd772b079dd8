/* Put, get, read-modify-write and fences.
 *
 * test: nodes=3,1
 */
#include "common.h"

enum { SIZE = 30000, BYTES = 9001, OFFSET = 8 };

static unsigned char local[SIZE], exposed[SIZE];
static uint64_t wide;
static uint32_t narrow, tickets;
static pami_memregion_t local_region;
static atomic_int done;

static struct card {
    pami_memregion_t region;
    void *exposed, *wide, *narrow, *tickets;
} cards[8];

static void put(int by_region, pami_rma_t rma, const pami_rma_typed_t *types) {
    pami_rma_addr_t addresses = {local + OFFSET, (char *)cards[next].exposed + OFFSET};
    pami_rdma_t regions = {{&local_region, OFFSET}, {&cards[next].region, OFFSET}};
    pami_context_t c = contexts[0];
    if (by_region && types)
        OK(PAMI_Rput_typed(c, &(pami_rput_typed_t){rma, regions, *types, {count}}));
    else if (by_region)
        OK(PAMI_Rput(c, &(pami_rput_simple_t){rma, regions, {count}}));
    else if (types)
        OK(PAMI_Put_typed(c, &(pami_put_typed_t){rma, addresses, *types, {count}}));
    else
        OK(PAMI_Put(c, &(pami_put_simple_t){rma, addresses, {count}}));
}

static void get(int by_region, pami_rma_t rma, const pami_rma_typed_t *types) {
    pami_rma_addr_t addresses = {local + OFFSET, (char *)cards[next].exposed + OFFSET};
    pami_rdma_t regions = {{&local_region, OFFSET}, {&cards[next].region, OFFSET}};
    pami_context_t c = contexts[0];
    if (by_region && types)
        OK(PAMI_Rget_typed(c, &(pami_rget_typed_t){rma, regions, *types}));
    else if (by_region)
        OK(PAMI_Rget(c, &(pami_rget_simple_t){rma, regions}));
    else if (types)
        OK(PAMI_Get_typed(c, &(pami_get_typed_t){rma, addresses, *types}));
    else
        OK(PAMI_Get(c, &(pami_get_simple_t){rma, addresses}));
}

/* The local type is 3 bytes of every 5, and the remote one 7 of every 16. Neither divides BYTES. */
static void all_eight_transfers_move_their_bytes_and_no_others(void) {
    static unsigned char expected[SIZE];
    pami_rma_typed_t types = {strided(3, 5, 1), strided(7, 16, 1)};
    pami_rma_t rma = {at(next, 1), {0}, BYTES, &done, count};
    for (int form = 0; form < 4; form++) {
        int typed = form & 1;
#define NEAR(i) (OFFSET + (typed ? (i) / 3 * 5 + (i) % 3 : (i)))
#define FAR(i) (OFFSET + (typed ? (i) / 7 * 16 + (i) % 7 : (i)))
        for (size_t i = 0; i < SIZE; i++) local[i] = byte(me, i), exposed[i] = expected[i] = 0;
        barrier();
        put(form & 2, rma, typed ? &types : NULL);
        /* The fence is told after both of the put's callbacks. */
        fence();
        CHECK_EQ(atomic_exchange(&done, 0), 2);
        barrier();
        for (size_t i = 0; i < BYTES; i++) expected[FAR(i)] = byte(previous, NEAR(i));
        CHECK(memcmp(exposed, expected, SIZE) == 0);

        for (size_t i = 0; i < SIZE; i++) local[i] = expected[i] = 0;
        get(form & 2, rma, typed ? &types : NULL);
        await(&done, 1);
        for (size_t i = 0; i < BYTES; i++) expected[NEAR(i)] = byte(me, NEAR(i));
        CHECK(memcmp(local, expected, SIZE) == 0);
        barrier();
    }
}

static void rmw(pami_rmw_t update) {
    update.cookie = &done;
    update.done_fn = count;
    OK(PAMI_Rmw(contexts[0], &update));
}

static uint64_t changed(int change, uint64_t old, uint64_t value) {
    uint64_t results[] = {value, old + value, old | value, old & value, old ^ value};
    return results[change - 1];
}

#define EVERY_ATOMIC(T, TYPE, word)                                                             \
    do {                                                                                        \
        T model = 0, old, value, test;                                                          \
        pami_rmw_t update = {                                                                   \
            at(next, 0),       {0}, NULL, NULL, &old, cards[next].word, &value, &test,          \
            PAMI_ATOMIC_FETCH, TYPE};                                                           \
        for (int i = 2 * PAMI_ATOMIC_SET; i < 2 * (PAMI_ATOMIC_FETCH_COMPARE_XOR + 1); i++) {   \
            update.operation = (pami_atomic_t)(i / 2);                                          \
            old = 99, value = (T)(0x9e3779b97f4a7c15 * (uint64_t)i), test = model + (T)(i % 2); \
            rmw(update);                                                                        \
            await(&done, 1);                                                                    \
            CHECK(old == (update.operation & PAMI_ATOMIC_FETCH ? model : 99));                  \
            if (!(update.operation & PAMI_ATOMIC_COMPARE) || test == model)                     \
                model = (T)changed(i / 8, model, value);                                        \
            update.operation = PAMI_ATOMIC_FETCH;                                               \
            rmw(update);                                                                        \
            await(&done, 1);                                                                    \
            CHECK(old == model);                                                                \
        }                                                                                       \
    } while (0)

static void more_atomics_than_the_tables_hold_each_fetch_a_ticket_of_their_own(void) {
    enum { EACH = 500 };
    static uint32_t drawn[EACH];
    uint32_t one = 1;
    unsigned long long sum = 0, total, all = tasks * EACH;
    for (int i = 0; i < EACH; i++)
        rmw((pami_rmw_t){at(0, 1),
                         {0},
                         NULL,
                         NULL,
                         &drawn[i],
                         cards[0].tickets,
                         &one,
                         NULL,
                         PAMI_ATOMIC_FETCH_ADD,
                         PAMI_TYPE_UNSIGNED_INT});
    one = 0;
    await(&done, EACH);
    for (int i = 0; i < EACH; i++) sum += drawn[i];
    pami_type_t type = PAMI_TYPE_UNSIGNED_LONG_LONG;
    pami_allreduce_t add = {(char *)&sum, type, 1, (char *)&total, type, 1, PAMI_DATA_SUM, NULL, 1};
    collective(PAMI_XFER_ALLREDUCE, (pami_collective_t){.xfer_allreduce = add});
    CHECK_EQ(total, all * (all - 1) / 2);
}

static void refused(pami_context_t context, void *counter, pami_result_t result) {
    CHECK_EQ(result, PAMI_INVAL);
    count(context, counter, PAMI_SUCCESS);
}

static void a_put_to_a_destroyed_region_changes_nothing_and_is_reported(struct card *own) {
    OK(PAMI_Memregion_destroy(contexts[0], &own->region));
    exposed[0] = 0, local[0] = 1;
    barrier();
    pami_rput_simple_t put = {
        {at(next, 0), {0}, 1, NULL, NULL}, {{&local_region, 0}, {&cards[next].region, 0}}, {NULL}};
    /* Where the origin can see the target's table, the call itself fails. */
    pami_result_t result = PAMI_Rput(contexts[0], &put);
    CHECK(result == PAMI_SUCCESS || result == PAMI_INVAL);
    OK(PAMI_Fence_endpoint(contexts[0], result == PAMI_SUCCESS ? refused : count, &done,
                           at(next, 0)));
    await(&done, 1);
    barrier();
    CHECK_EQ(exposed[0], 0);
}

int main(void) {
    start();
    size_t registered;
    struct card own = {{0}, exposed, &wide, &narrow, &tickets};
    OK(PAMI_Memregion_create(contexts[0], exposed, SIZE, &registered, &own.region));
    OK(PAMI_Memregion_create(contexts[0], local, SIZE, &registered, &local_region));
    pami_allgather_t exchange = {(char *)&own,  PAMI_TYPE_BYTE, sizeof own,
                                 (char *)cards, PAMI_TYPE_BYTE, sizeof own};
    collective(PAMI_XFER_ALLGATHER, (pami_collective_t){.xfer_allgather = exchange});

    all_eight_transfers_move_their_bytes_and_no_others();
    EVERY_ATOMIC(uint32_t, PAMI_TYPE_SIGNED_INT, narrow);
    EVERY_ATOMIC(uint64_t, PAMI_TYPE_UNSIGNED_LONG_LONG, wide);
    more_atomics_than_the_tables_hold_each_fetch_a_ticket_of_their_own();
    a_put_to_a_destroyed_region_changes_nothing_and_is_reported(&own);
    finish();
}
