/* What the A1 tests share. */
#include <a1.h>
#include <stdint.h>
#include <string.h>

#include "check.h"

#define OK(call) CHECK_EQ(call, A1_SUCCESS)
#define REFUSED(call) CHECK_EQ(call, A1_ERROR)
#define ALL A1_GROUP_WORLD

static int me, ranks, next, previous;

static inline void start(void)
{
    OK(A1_Initialize(A1_THREAD_SINGLE));
    me = A1_Process_id(ALL);
    ranks = A1_Process_total(NULL);
    next = (me + 1) % ranks;
    previous = (me + ranks - 1) % ranks;
}

/* A cleared segment, whose address is the same on every rank. */
static inline void *segment(int bytes)
{
    void *start;
    OK(A1_Alloc_segment(&start, bytes));
    memset(start, 0, bytes);
    OK(A1_Barrier_group(ALL));
    return start;
}

/* The address that rank `peer` gives as `own`. */
static inline void *address_at(int peer, void *own)
{
    void *addresses[ranks];
    addresses[me] = own;
    OK(A1_Exchange_segments(ALL, addresses));
    return addresses[peer];
}
