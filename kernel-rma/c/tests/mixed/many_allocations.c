/* More ARMCI allocations and A1 segments than the first tables hold, all alive at once. The argument
 * is their number. */
// test: nodes=2 args=300
// test: nodes=1 args=20000 only=host,sim because="an emulated node takes minutes for so many"
#include <a1.h>
#include <armci.h>
#include <message.h>

#include "../check.h"

int main(int argc, char **argv) {
    CHECK(argc == 2 && ARMCI_Init() == 0 && A1_Initialize(A1_THREAD_SINGLE) == A1_SUCCESS);
    CHECK(armci_msg_nproc() <= 2);
    int count = atoi(argv[1]), me = armci_msg_me(), peer = (me + 1) % armci_msg_nproc(), found;
    void *(*parts)[2] = malloc(count * sizeof *parts), **segments = malloc(count * sizeof *segments);
    CHECK(parts != NULL && segments != NULL);
    for (int i = 0; i < count; i++) {
        CHECK_EQ(ARMCI_Malloc(parts[i], 8), 0);
        CHECK_EQ(A1_Alloc_segment(&segments[i], 8), A1_SUCCESS);
        *(int *)parts[i][me] = *(int *)segments[i] = 2 * i + me;
    }
    ARMCI_Barrier();
    for (int i = 0; i < count; i++) {
        CHECK_EQ(ARMCI_GetValueInt(parts[i][peer], peer), 2 * i + peer);
        CHECK_EQ(A1_Get(peer, segments[i], &found, sizeof found), A1_SUCCESS);
        CHECK_EQ(found, 2 * i + peer);
    }
    ARMCI_Barrier();
    for (int first = 0; first < 2; first++)
        for (int i = first; i < count; i += 2) {
            CHECK_EQ(ARMCI_Free(parts[i][me]), 0);
            CHECK_EQ(A1_Free_segment(segments[i]), A1_SUCCESS);
        }
    A1_Finalize();
    ARMCI_Finalize();
}
