/* Equal addresses, progress during a sleep, and the ends of a job. */
// test: nodes=3 args=segments blackhole="skip='it needs more memory than a tile has'"
// test: nodes=3,12 args=everything options=--symmetric
// test: nodes=2 args=background
// test: nodes=2 args=sleep only=bare-metal,sim because="on Linux, sleep is not ours"
// test: nodes=3 args=again
#define _DEFAULT_SOURCE
#include <a1.h>
#include <kernel_rma.h>
#include <unistd.h>

#include "common.h"

static volatile int word;

static void check_equal(void *own)
{
    CHECK(address_at(next, own) == own);
}

/* Whatever else a rank allocates. */
static void segments(void)
{
    void *kept = NULL;
    for (int bytes = 0; bytes < SIZED(20 << 20, 1 << 20); bytes = 3 * bytes + 1) {
        void *volatile unequal = malloc(me * bytes), *start;
        CHECK(me * bytes == 0 || unequal != NULL);
        OK(A1_Alloc_segment(&start, bytes));
        check_equal(start);
        if (kept != NULL)
            OK(A1_Free_segment(kept));
        kept = start;
    }
}

/* Whatever the runtime and `printf` allocate for one rank alone. */
static void everything(void)
{
    A1_handle_t handle;
    for (int i = 0; me == 1 && i < 1000; i++)
        OK(A1_Allocate_handle(&handle));
    if (me == 0)
        printf("%d ranks\n", ranks);
    check_equal((void *)&word);
    for (size_t bytes = 8; bytes <= SIZED(8 << 20, 1 << 20); bytes *= 16) {
        int *block = calloc(1, bytes);
        check_equal(block);
        OK(A1_Put(next, &me, block + bytes / 4 - 1, 4));
        OK(A1_AllFence());
        CHECK_EQ(block[bytes / 4 - 1], previous);
    }
}

/* Only the target's processor can serve an accumulate to its statics, and it makes no call of A1. */
static void serve(int in_background)
{
    void *there = address_at(1, (void *)&word);
    CHECK(!in_background || rma_start_progress() == 0);
    int one = 1, old;
    for (int i = 0; me == 0 && i < 10; i++) {
        OK(A1_Rmw(1, &one, &old, there, 4, A1_FETCH_AND_ADD, A1_INT32));
        CHECK_EQ(old, i);
    }
    while (me == 1 && word < 5)
        usleep(1000);
    while (me == 1 && word < 10) {
        if (!in_background)
            usleep(1000);
    }
}

/* A1 can start again; and ranks that exit without finalising serve the one that is not done. */
static int again(void)
{
    OK(A1_Finalize());
    start();
    word = 100 + me;
    void *there = address_at(next, (void *)&word);
    if (me == 0) {
        int old, one = 1;
        usleep(100000);
        OK(A1_Rmw(next, &one, &old, there, 4, A1_SWAP, A1_INT32));
        CHECK_EQ(old, 101);
    }
    return 0;
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 2);
    start();
    if (!strcmp(argv[1], "again"))
        return again();
    else if (!strcmp(argv[1], "segments"))
        segments();
    else if (!strcmp(argv[1], "everything"))
        everything();
    else
        serve(!strcmp(argv[1], "background"));
    OK(A1_Finalize());
    return 0;
}
