/* Memory is the only limit on memory regions, and on transfers under way. An argument gives the count.
 *
 * test: nodes=2 args=1000 blackhole="skip='it needs more memory than a tile has'"
 * test: nodes=2 args=10000 only=host because="only there does the device have 8,192 regions"
 */
#include "common.h"

enum { WORDS = 16, SENT = 64 };

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    int total = atoi(argv[1]);
    size_t registered, bytes = WORDS * sizeof(int);
    int (*memory)[WORDS] = calloc(total, bytes), (*landed)[WORDS] = calloc(total, bytes);
    pami_memregion_t *regions = calloc(total, sizeof *regions), sink, ours[SENT], all[2][SENT];
    atomic_int done = 0;
    CHECK(memory && landed && regions);
    start();
    for (int i = 0; i < total; i++) {
        for (int word = 0; word < WORDS; word++) memory[i][word] = i + word + (int)me;
        OK(PAMI_Memregion_create(contexts[0], memory[i], bytes, &registered, &regions[i]));
    }
    OK(PAMI_Memregion_create(contexts[0], landed, total * bytes, &registered, &sink));

    /* The peer learns of some regions from all over the table. */
#define PICK(i) ((i) % SENT * (total / SENT))
    for (int i = 0; i < SENT; i++) memcpy(&ours[i], &regions[PICK(i)], sizeof *ours);
    pami_allgather_t exchange = {(char *)ours, PAMI_TYPE_BYTE, sizeof ours, (char *)all, PAMI_TYPE_BYTE, sizeof ours};
    collective(PAMI_XFER_ALLGATHER, (pami_collective_t){.xfer_allgather = exchange});
    pami_rma_t rma = {at(next, 0), {0}, bytes, &done, count};
    for (int i = 0; i < total; i++)
        OK(PAMI_Rget(contexts[0], &(pami_rget_simple_t){rma, {{&sink, i * bytes}, {&all[next][i % SENT], 0}}}));
    await(&done, total);
    for (int i = 0; i < total; i++) CHECK_EQ(landed[i][WORDS - 1], PICK(i) + WORDS - 1 + next);
    barrier();

    /* Each region is given the bytes of one from the other end of the table. */
    for (int i = 0; i < SENT; i++) {
        pami_rdma_t sides = {{&regions[PICK(SENT - 1 - i) + 1], 0}, {&all[next][i], 0}};
        OK(PAMI_Rput(contexts[0], &(pami_rput_simple_t){rma, sides, {count}}));
    }
    await(&done, 2 * SENT);
    barrier();
    for (int i = 0; i < SENT; i++) CHECK_EQ(memory[PICK(i)][0], PICK(SENT - 1 - i) + 1 + previous);

    for (int i = 0; i < total; i++) OK(PAMI_Memregion_destroy(contexts[0], &regions[i]));
    OK(PAMI_Memregion_destroy(contexts[0], &sink));
    finish();
    free(memory), free(landed), free(regions);
    return 0;
}
