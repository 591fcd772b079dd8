/* Collectives, handles, flushes, atomics, counters and mutexes. */
// test: nodes=4,1
// test: nodes=3 options="-x RMA_ASYNC_PROGRESS=1" link=static
#include <a1.h>

#include "common.h"

enum { ROUNDS = 20 };

static A1_handle_t handles[2];

static long long term(int rank, int is_signed)
{
    return is_signed && rank % 2 == 0 ? -rank - 2 : rank + 2;
}

static long long reduced(A1_reduce_op_t op, int is_signed)
{
    long long all = term(0, is_signed);
    int absolute = op == A1_MAXABS || op == A1_MINABS;
    all = absolute ? llabs(all) : all;
    for (int rank = 1; rank < ranks; rank++) {
        long long one = absolute ? llabs(term(rank, is_signed)) : term(rank, is_signed);
        switch (op) {
        case A1_SUM: all += one; break;
        case A1_PROD: all *= one; break;
        case A1_MAX: case A1_MAXABS: all = one > all ? one : all; break;
        case A1_MIN: case A1_MINABS: all = one < all ? one : all; break;
        case A1_OR: all = all || one; break;
        case A1_BXOR: all ^= one; break;
        }
    }
    return all;
}

#define CHECK_REDUCTIONS(C, TYPE, is_signed, last)                                                \
    for (A1_reduce_op_t op = A1_SUM; op <= last; op++) {                                          \
        C own = term(me, is_signed), in[] = {0, own}, out[] = {9, 9, 9};                          \
        OK(A1_Allreduce_group(ALL, 2, op, TYPE, in, out));                                        \
        CHECK(in[1] == own && out[0] == 0 && out[1] == (C)reduced(op, is_signed) && out[2] == 9); \
        OK(A1_NbAllreduce_group(ALL, 2, op, TYPE, in, in, handles[0]));                           \
        OK(A1_Wait_handle(handles[0]));                                                           \
        CHECK(in[1] == out[1]);                                                                   \
    }

static void collectives(void)
{
    CHECK_REDUCTIONS(int32_t, A1_INT32, 1, A1_BXOR)
    CHECK_REDUCTIONS(int64_t, A1_INT64, 1, A1_BXOR)
    CHECK_REDUCTIONS(uint32_t, A1_UINT32, 0, A1_BXOR)
    CHECK_REDUCTIONS(uint64_t, A1_UINT64, 0, A1_BXOR)
    CHECK_REDUCTIONS(float, A1_FLOAT, 1, A1_MINABS)
    CHECK_REDUCTIONS(double, A1_DOUBLE, 1, A1_MINABS)
    for (int root = 0; root < ranks; root++) {
        int first = me, second = -me;
        OK(A1_NbBcast_group(ALL, root, sizeof first, &first, handles[0]));
        OK(A1_NbBarrier_group(ALL, handles[1]));
        OK(A1_Bcast_group(ALL, root, sizeof second, &second));
        OK(A1_Wait_handle_list(2, handles));
        CHECK(first == root && second == -root);
    }
    int node = A1_Node_id(ALL), last;
    OK(A1_Allreduce_group(ALL, 1, A1_MAX, A1_INT32, &node, &last));
    CHECK_EQ(A1_Node_total(ALL), last + 1);
}

/* Each way to complete a put has it in place when a barrier, which completes nothing, is over. */
static void flushes(void)
{
    enum { WORDS = 20000 };
    static int source[WORDS];
    int *words = segment(sizeof source);
    for (int way = 1; way <= 5; way++) {
        A1_bool_t answers[2] = {A1_FALSE, A1_FALSE}, *places[] = {answers, answers + 1};
        for (int i = 0; i < WORDS; i++)
            source[i] = way;
        OK(A1_NbPut(next, source, words, sizeof source, handles[0]));
        OK(way == 1   ? A1_Flush(next)
           : way == 2 ? A1_Flush_group(ALL)
           : way == 3 ? A1_NbFlush(next, handles[1])
           : way == 4 ? A1_NbFlush_group(ALL, handles[1])
                      : A1_NbSync_group(ALL, handles[1]));
        while (way == 3 && !answers[1])
            OK(A1_Test_handle(handles[1], &answers[1]));
        while (way == 4 && !(answers[0] && answers[1]))
            OK(A1_Test_handle_list(2, handles, places));
        OK(way == 5 ? A1_Wait_handle_all() : A1_Barrier_group(ALL));
        for (int i = 0; i < WORDS; i++)
            CHECK_EQ(words[i], way);
        OK(A1_Barrier_group(ALL));
    }
}

/* Checks that the ranks have, between them, each number below `ranks * count` once. */
static void check_permutation(const long *own, int count)
{
    int seen[ranks * count];
    memset(seen, 0, sizeof seen);
    for (int i = 0; i < count; i++) {
        CHECK(own[i] >= 0 && own[i] < ranks * count);
        seen[own[i]]++;
    }
    OK(A1_Allreduce_group(ALL, ranks * count, A1_SUM, A1_INT32, seen, seen));
    for (int i = 0; i < ranks * count; i++)
        CHECK_EQ(seen[i], 1);
}

static void atomics(void)
{
    long tickets[ROUNDS];
    int64_t *word = segment(8), one = 1, old;
    for (int i = 0; i < ROUNDS; i++) {
        OK(A1_Rmw(0, &one, &old, word, 8, A1_FETCH_AND_ADD, A1_INT64));
        tickets[i] = old;
    }
    check_permutation(tickets, ROUNDS);

    int64_t held = ranks + me;
    *word = me;
    OK(A1_Barrier_group(ALL));
    for (int i = 0; i < ROUNDS; i++)
        OK(A1_Rmw((me + i) % ranks, &held, &held, word, 8, A1_SWAP, A1_INT64));
    OK(A1_Barrier_group(ALL));
    check_permutation((long[]){held, *word}, 2);

    A1_counter_t counter;
    OK(A1_Create_counter(ALL, &counter));
    for (int i = 0; i < ROUNDS; i++) {
        OK(A1_Incr_counter(counter, 5, &tickets[i]));
        tickets[i] /= 5;
    }
    check_permutation(tickets, ROUNDS);
    OK(A1_Destroy_counter(ALL, &counter));
    CHECK(counter == NULL);
}

static void mutexes(void)
{
    int *total = segment(4), home = ranks - 1, copy;
    A1_bool_t acquired;
    OK(A1_Create_mutexes(ALL, me + 1, NULL));
    if (me == 0)
        OK(A1_Lock_mutex(ALL, home, home));
    OK(A1_Barrier_group(ALL));
    OK(A1_Trylock_mutex(ALL, home, home, &acquired));
    CHECK_EQ(acquired, A1_FALSE);
    OK(A1_Barrier_group(ALL));
    if (me == 0)
        OK(A1_Unlock_mutex(ALL, home, home));
    for (int i = 0; i < ROUNDS; i++) {
        if (i % 2)
            OK(A1_Lock_mutex(ALL, home, home));
        for (acquired = i % 2; !acquired;)
            OK(A1_Trylock_mutex(ALL, home, home, &acquired));
        OK(A1_Get(0, total, &copy, 4));
        copy++;
        OK(A1_Put(0, &copy, total, 4));
        OK(A1_Unlock_mutex(ALL, home, home));
    }
    OK(A1_Destroy_mutexes(ALL));
    OK(A1_Barrier_group(ALL));
    CHECK_EQ(*total, me == 0 ? ranks * ROUNDS : 0);
}

int main(void)
{
    double seconds = A1_Time_seconds();
    unsigned long long cycles = A1_Time_cycles();
    start();
    OK(A1_Allocate_handle(&handles[0]));
    OK(A1_Allocate_handle(&handles[1]));
    collectives();
    flushes();
    atomics();
    mutexes();
    OK(A1_Release_handle(handles[0]));
    OK(A1_Finalize());
    CHECK(A1_Time_seconds() > seconds && A1_Time_cycles() > cycles);
    return 0;
}
