/* Any number of groups can exist at once. The argument is how many. */
// test: nodes=3 args=200
#include "common.h"

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    int many = atoi(argv[1]), list[MOST_RANKS];
    ARMCI_Group *groups = calloc(many, sizeof *groups);
    CHECK(groups);
    CHECK_EQ(ARMCI_Init(), 0);
    learn_place();
    for (int g = 0; g < many; g++) {
        for (int i = 0; i < ranks; i++) list[i] = (i + g) % ranks;
        ARMCI_Group_create(ranks, list, &groups[g]);
    }
    for (int g = 0; g < many; g++) {
        int rank, sum = g;
        CHECK_EQ(ARMCI_Group_rank(&groups[g], &rank), 0);
        CHECK_EQ((rank + g) % ranks, me);
        armci_msg_group_igop(&sum, 1, "+", &groups[g]);
        CHECK_EQ(sum, ranks * g);
        ARMCI_Group_free(&groups[g]);
    }
    ARMCI_Finalize();
    return 0;
}
