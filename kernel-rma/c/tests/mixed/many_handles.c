/* Memory is the only limit on A1's and ARMCI's handles. An argument gives the count. */
// test: nodes=2 args=2000
// test: nodes=2 args=70000 only=host because="it takes too long on the model"
#include <armci.h>

#include "../a1/common.h"

static void a1(int count, int *landed) {
    A1_handle_t *handles = calloc(count, sizeof *handles);
    int *memory = calloc(count, sizeof(int)), *theirs = address_at(next, memory);
    CHECK(handles && memory);
    for (int i = 0; i < count; i++) memory[i] = i + me;
    OK(A1_Barrier_group(ALL));
    for (int i = 0; i < count; i++) {
        OK(A1_Allocate_handle(&handles[i]));
        OK(A1_NbGet(next, theirs + i, landed + i, sizeof(int), handles[i]));
    }
    for (int i = count - 1; i >= 0; i--) {
        OK(A1_Wait_handle(handles[i]));
        CHECK_EQ(landed[i], i + next);
        OK(A1_Release_handle(handles[i]));
    }
    OK(A1_Barrier_group(ALL));
    free(handles), free(memory);
}

static void armci(int count, int *landed) {
    armci_hdl_t *handles = calloc(count, sizeof *handles);
    int *all[2];
    CHECK(handles);
    CHECK_EQ(ARMCI_Malloc((void **)all, count * sizeof(int)), 0);
    for (int i = 0; i < count; i++) all[me][i] = -i - me;
    ARMCI_Barrier();
    for (int i = 0; i < count; i++) CHECK_EQ(ARMCI_NbGet(all[next] + i, landed + i, sizeof(int), next, &handles[i]), 0);
    for (int i = count - 1; i >= 0; i--) {
        CHECK_EQ(ARMCI_Wait(&handles[i]), 0);
        CHECK_EQ(landed[i], -i - next);
    }
    ARMCI_Barrier();
    CHECK_EQ(ARMCI_Free(all[me]), 0);
    free(handles);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    int count = atoi(argv[1]), *landed = calloc(count, sizeof(int));
    CHECK(landed);
    start();
    CHECK_EQ(ARMCI_Init(), 0);
    a1(count, landed);
    armci(count, landed);
    ARMCI_Finalize();
    OK(A1_Finalize());
    free(landed);
    return 0;
}
