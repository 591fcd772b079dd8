/* Bad input is refused by name and changes nothing; an abort ends every rank. */
// test: nodes=2 args=refusals prints="rank 1: A1_Put: A1 is not initialised" prints="rank 0: A1_Get: the rank cannot be -1" prints="A1_Wait_handle: the handle is null, released" prints="A1_PutV: the destination is null" blackhole="skip='address 16 is memory on a tile'"
// test: nodes=1 args=early status=1 prints="rank 0: A1_Process_id: A1 is not initialised"
// test: nodes=3 args=7 status=7 prints="rank 2: A1_Abort: code 7: 100%s wrong" prints="[2] last words"
// test: nodes=2 args=256 status=1 prints="A1_Abort: code 256"
#include <a1.h>

#include "common.h"

static void transfers(void)
{
    int *word = segment(8), five[] = {5, 5}, counts[] = {4, -1}, strides[] = {4};
    REFUSED(A1_Get(-1, word, five, 4));
    REFUSED(A1_Put(ranks, five, word, 4));
    REFUSED(A1_Put(next, five, word, -4));
    REFUSED(A1_Put(next, NULL, word, 4));
    REFUSED(A1_Put(next, five, NULL, 4));
    REFUSED(A1_Get(next, (void *)16, five, 4));
    OK(A1_Put(next, NULL, NULL, 0));
    REFUSED(A1_NbPut(next, five, word, 4, NULL));
    REFUSED(A1_PutS(next, 1, counts, five, strides, word, strides));
    REFUSED(A1_PutS(next, -1, counts, five, strides, word, strides));
    REFUSED(A1_PutS(next, 1, NULL, five, strides, word, strides));
    REFUSED(A1_PutAcc(next, five, word, 6, A1_INT32, five));
    REFUSED(A1_PutAcc(next, five, word, 4, (A1_datatype_t)6, five));
    REFUSED(A1_PutAcc(next, five, word, 4, A1_INT32, NULL));
    REFUSED(A1_Rmw(next, five, five, word, 4, (A1_atomic_op_t)2, A1_INT32));
    REFUSED(A1_Rmw(next, five, five, word, 6, A1_SWAP, A1_INT32));
    void *sources[] = {five, five}, *dests[] = {word, NULL};
    REFUSED(A1_PutV(next, &(A1_iov_t){sources, dests, 4, 2}, 1));
    REFUSED(A1_PutModV(next, &(A1_iov_t){sources, dests, 4, 1}, 1, A1_BXOR, A1_FLOAT));
    REFUSED(A1_Flush(ranks));
    OK(A1_AllFence());
    CHECK(word[0] == 0 && word[1] == 0 && five[0] == 5 && five[1] == 5);
    REFUSED(A1_Free_segment(five));
    OK(A1_Free_segment(word));
    REFUSED(A1_Free_segment(word));
    REFUSED(A1_Alloc_segment(sources, -1));
}

static void objects(void)
{
    A1_group_t other = {NULL};
    A1_handle_t handle, later;
    A1_counter_t counter;
    A1_bool_t acquired;
    long old = 0;
    REFUSED(A1_Barrier_group(&other));
    REFUSED(A1_Bcast_group(ALL, ranks, sizeof old, &old));
    REFUSED(A1_Allreduce_group(ALL, 1, (A1_reduce_op_t)8, A1_INT32, &old, &old));
    REFUSED(A1_Allocate_handle(NULL));
    OK(A1_Allocate_handle(&handle));
    OK(A1_Create_counter(ALL, &counter));
    REFUSED(A1_Wait_handle(counter));
    REFUSED(A1_Incr_counter(handle, 1, &old));
    OK(A1_Release_handle(handle));
    OK(A1_Allocate_handle(&later));
    REFUSED(A1_Wait_handle(handle));
    REFUSED(A1_Release_handle(handle));
    A1_counter_t copy = counter;
    OK(A1_Destroy_counter(ALL, &counter));
    REFUSED(A1_Incr_counter(copy, 1, &old));

    REFUSED(A1_Lock_mutex(ALL, 0, 0));
    OK(A1_Create_mutexes(ALL, me + 1, NULL));
    REFUSED(A1_Create_mutexes(ALL, 1, NULL));
    REFUSED(A1_Lock_mutex(ALL, next + 1, next));
    REFUSED(A1_Trylock_mutex(ALL, next + 1, next, &acquired));
    REFUSED(A1_Lock_mutex(ALL, -1, next));
    REFUSED(A1_Unlock_mutex(ALL, 0, next));
    OK(A1_Destroy_mutexes(ALL));
    REFUSED(A1_Destroy_mutexes(ALL));
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "early"))
        return A1_Process_id(ALL);
    REFUSED(A1_Put(0, &argc, &argc, sizeof argc));
    REFUSED(A1_Initialize(4));
    start();
    if (strcmp(argv[1], "refusals")) {
        if (me == ranks - 1) {
            puts("last words");
            A1_Abort(atoi(argv[1]), "100%s wrong\n");
        }
        return A1_Barrier_group(ALL);
    }
    transfers();
    objects();
    OK(A1_Finalize());
    REFUSED(A1_Finalize());
    return 0;
}
