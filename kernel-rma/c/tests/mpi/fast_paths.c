/* A call that repeats an earlier one takes a fast path, which gives the same results and refuses the
 * same arguments. So each call here is made several times. */
// test: nodes=2 blackhole="skip='it needs more memory than a tile has'"
#include <limits.h>
#include <stdint.h>

#include "common.h"

enum { WORDS = 20000, ROUNDS = 300 };

static MPI_Win win;
static int64_t *memory, source[WORDS], sink[WORDS];
static int peer;

static void refused(int code, int expected) {
    int class;
    MPI_Error_class(code, &class);
    CHECK_EQ(class, expected);
}

static void reset(void) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    EACH(i, WORDS) memory[i] = 0, source[i] = i + 1;
    MPI_Win_unlock(rank, win);
    MPI_Barrier(WORLD);
}

static void rows_of_every_length_land_whole_and_no_further(void) {
    static const int counts[] = {1, 2, 5, 191, 192, 513, 4096, 4097, WORDS - 4};
    MPI_Datatype type = MPI_INT64_T;
    EACH(c, LENGTH(counts)) {
        int count = counts[c];
        reset();
        MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
        MPI_Put(source, count, type, peer, 3, count, type, win);
        MPI_Win_flush(peer, win);
        EACH(round, 2) MPI_Accumulate(source, count, type, peer, 3, count, type, MPI_SUM, win);
        EACH(round, 2) {
            MPI_Get_accumulate(source, count, type, sink, count, type, peer, 3, count, type,
                               MPI_SUM, win);
            MPI_Win_flush(peer, win);
            EACH(i, count) CHECK_EQ(sink[i], (3 + round) * source[i]);
        }
        MPI_Get(sink, count + 2, type, peer, 2, count + 2, type, win);
        MPI_Win_unlock(peer, win);
        EACH(i, count + 2) CHECK_EQ(sink[i], i > count ? 0 : 5 * i);
        MPI_Barrier(WORLD);
    }
}

static void a_column_goes_there_and_back(void) {
    MPI_Datatype column;
    MPI_Type_vector(10, 2, 7, MPI_INT64_T, &column);
    MPI_Type_commit(&column);
    reset();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win);
    CHECK_EQ(MPI_Put(source, 20, MPI_INT64_T, peer, WORDS - 65, 1, column, win), MPI_SUCCESS);
    refused(MPI_Put(source, 20, MPI_INT64_T, peer, WORDS - 64, 1, column, win), MPI_ERR_RMA_RANGE);
    refused(MPI_Put(source, 21, MPI_INT64_T, peer, 0, 1, column, win), MPI_ERR_TRUNCATE);
    MPI_Win_flush(peer, win);
    MPI_Get(sink, 65, MPI_INT64_T, peer, WORDS - 65, 65, MPI_INT64_T, win);
    MPI_Get(sink + 65, 20, MPI_INT64_T, peer, WORDS - 65, 1, column, win);
    MPI_Win_unlock(peer, win);
    EACH(i, 65) CHECK_EQ(sink[i], i % 7 < 2 ? i / 7 * 2 + i % 7 + 1 : 0);
    EACH(i, 20) CHECK_EQ(sink[65 + i], i + 1);
    MPI_Type_free(&column);
    MPI_Barrier(WORLD);
}

/* On mapped memory such a request is over before its call returns, and has no record. */
static void requests_end_in_every_way(void) {
    MPI_Datatype type = MPI_INT64_T;
    MPI_Request requests[4];
    MPI_Status status;
    int flag, index, count, indices[4];
    reset();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win);
    EACH(i, 4) MPI_Rput(source + i, 1, type, peer, i, 1, type, win, &requests[i]);
    EACH(i, 4) CHECK(requests[i] != MPI_REQUEST_NULL);
    MPI_Request_free(&requests[0]);
    requests[1] = MPI_Request_f2c(MPI_Request_c2f(requests[1]));
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    CHECK_EQ(index, 1);
    do MPI_Request_get_status(requests[2], &flag, MPI_STATUS_IGNORE);
    while (!flag);
    MPI_Waitsome(3, requests, &count, indices, MPI_STATUSES_IGNORE);
    CHECK(count == 1 && indices[0] == 2);
    do MPI_Test(&requests[3], &flag, &status);
    while (!flag);
    MPI_Test_cancelled(&status, &flag);
    CHECK(!flag);
    EACH(i, 4) CHECK(requests[i] == MPI_REQUEST_NULL);
    MPI_Win_flush(peer, win);
    MPI_Raccumulate(source, 4, type, peer, 0, 4, type, MPI_SUM, win, &requests[0]);
    MPI_Rget_accumulate(source, 4, type, sink, 4, type, peer, 0, 4, type, MPI_SUM, win, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Win_flush(peer, win);
    MPI_Rget(sink + 4, 4, type, peer, 0, 4, type, win, &requests[2]);
    MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
    EACH(i, 4) CHECK(sink[i] == 2 * source[i] && sink[4 + i] == 3 * source[i]);
    EACH(i, 4) CHECK(requests[i] == MPI_REQUEST_NULL);
    MPI_Win_unlock(peer, win);
    MPI_Barrier(WORLD);
}

/* Both ranks raise two words of rank 0's: one by atomics, and one under the lock. */
static void no_update_is_lost(void) {
    int64_t one = 1, old, next;
    reset();
    EACH(round, ROUNDS) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 0, 0, MPI_SUM, win);
        MPI_Win_flush(0, win);
        for (int64_t guess = -1; guess != old; MPI_Win_flush(0, win)) {
            guess = old, next = old + 1;
            MPI_Compare_and_swap(&next, &guess, &old, MPI_INT64_T, 0, 0, win);
        }
        MPI_Win_unlock(0, win);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&old, 1, MPI_INT64_T, 0, 1, 1, MPI_INT64_T, win);
        MPI_Win_flush(0, win);
        next = old + 1;
        MPI_Put(&next, 1, MPI_INT64_T, 0, 1, 1, MPI_INT64_T, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    if (rank == 0) CHECK(memory[0] == 4 * ROUNDS && memory[1] == 2 * ROUNDS);
    MPI_Win_unlock(rank, win);
    MPI_Barrier(WORLD);
}

static void every_access_refuses(int to, MPI_Aint at, int expected) {
    MPI_Datatype type = MPI_INT64_T;
    refused(MPI_Put(source, 1, type, to, at, 1, type, win), expected);
    refused(MPI_Get(sink, 1, type, to, at, 1, type, win), expected);
    refused(MPI_Accumulate(source, 1, type, to, at, 1, type, MPI_SUM, win), expected);
    refused(MPI_Rget(sink, 1, type, to, at, 1, type, win, &(MPI_Request){0}), expected);
    refused(MPI_Fetch_and_op(source, sink, type, to, at, MPI_SUM, win), expected);
    refused(MPI_Compare_and_swap(source, source + 1, sink, type, to, at, win), expected);
}

static void wrong_calls_are_refused_and_change_nothing(void) {
    MPI_Datatype type = MPI_INT64_T;
    reset();
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
    MPI_Fetch_and_op(NULL, sink, type, peer, 0, MPI_NO_OP, win);
    every_access_refuses(peer, WORDS, MPI_ERR_RMA_RANGE);
    every_access_refuses(peer, INTPTR_MAX / 4 + 1, MPI_ERR_RMA_RANGE);
    every_access_refuses(peer, -1, MPI_ERR_DISP);
    every_access_refuses(size, 0, MPI_ERR_RANK);
    every_access_refuses(INT_MIN + peer, 0, MPI_ERR_RANK);
    every_access_refuses(rank, 0, MPI_ERR_RMA_SYNC);
    refused(MPI_Put(source, 2, type, peer, WORDS - 1, 2, type, win), MPI_ERR_RMA_RANGE);
    refused(MPI_Put(source, -1, type, peer, 0, -1, type, win), MPI_ERR_COUNT);
    refused(MPI_Put(NULL, 1, type, peer, 0, 1, type, win), MPI_ERR_BUFFER);
    refused(MPI_Accumulate(source, 1, type, peer, 0, 1, type, MPI_NO_OP, win), MPI_ERR_OP);
    refused(MPI_Compare_and_swap(source, source, sink, MPI_DOUBLE, peer, 0, win), MPI_ERR_TYPE);
    refused(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win), MPI_ERR_RMA_SYNC);
    refused(MPI_Win_flush(rank, win), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock(peer, win);
    every_access_refuses(peer, 0, MPI_ERR_RMA_SYNC);
    refused(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
    refused(MPI_Win_unlock(peer, win), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(0, win);
    EACH(i, WORDS) CHECK_EQ(memory[i], 0);
}

/* A blocking receive may take a message from the ring, but not one that an earlier receive is owed. */
static void receives_match_in_the_order_of_their_calls(void) {
    EACH(round, ROUNDS) {
        int first = -1, second = -1;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Status status;
        if (round % 2) MPI_Irecv(&first, 1, MPI_INT, peer, MPI_ANY_TAG, WORLD, &request);
        EACH(tag, 2) MPI_Send(&(int){round + tag}, 1, MPI_INT, peer, tag, WORLD);
        MPI_Recv(&second, 1, MPI_INT, MPI_ANY_SOURCE, round % 2 ? MPI_ANY_TAG : 1, WORLD, &status);
        if (round % 2 == 0) MPI_Recv(&first, 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(first == round && second == round + 1);
        CHECK(status.MPI_SOURCE == peer && status.MPI_TAG == 1);
    }
}

int main(void) {
    static int64_t private[WORDS];
    start();
    peer = 1 - rank;
    EACH(allocated, 2) {
        if (allocated)
            MPI_Win_allocate(sizeof private, 8, MPI_INFO_NULL, WORLD, &memory, &win);
        else
            MPI_Win_create(memory = private, sizeof private, 8, MPI_INFO_NULL, WORLD, &win);
        rows_of_every_length_land_whole_and_no_further();
        requests_end_in_every_way();
        no_update_is_lost();
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        a_column_goes_there_and_back();
        wrong_calls_are_refused_and_change_nothing();
        MPI_Win_free(&win);
    }
    receives_match_in_the_order_of_their_calls();
    return MPI_Finalize();
}
