/* What the ARMCI tests share. */
#include <armci.h>
#include <message.h>
#include <string.h>

#include "../check.h"

enum { MOST_RANKS = 16 };

static int me, ranks, left, right;

static inline void learn_place(void) {
    me = armci_msg_me();
    ranks = armci_msg_nproc();
    CHECK(ranks <= MOST_RANKS);
    left = (me + ranks - 1) % ranks;
    right = (me + 1) % ranks;
}

/* Gives every rank `bytes` of zeros, and returns the caller's. */
static inline void *share(void *all[], long bytes) {
    CHECK_EQ(ARMCI_Malloc(all, bytes), 0);
    if (bytes) memset(all[me], 0, (size_t)bytes);
    ARMCI_Barrier();
    return all[me];
}
