/* Across hosts, the packet that ends an epoch may go right behind its writes, and an allreduce leaves
 * out handshakes. Whoever then looks must still find all the data, whichever way that travelled. */
// test: nodes=2 only=hosts because="it is about the network's protocols"
// test: nodes=3 hosts=aab only=hosts because="it is about the network's protocols"
// test: nodes=4 hosts=abab only=hosts because="it is about the network's protocols"
#include "common.h"

enum { MOST = 1 << 20, ROUNDS = 12 };
static const int counts[] = {1, 100, 8192, 8193, 100000, MOST};
static int *exposed, own[MOST], found[MOST];
static MPI_Win win;

/* By turns a put, an accumulate, and a put in two halves. */
static void write_all(int value, int count, int target) {
    int half = value % 3 == 2 ? count / 2 : 0, rest = count - half;
    EACH(i, count) own[i] = value;
    if (value % 3 == 1) {
        MPI_Accumulate(own, count, MPI_INT, target, 0, count, MPI_INT, MPI_REPLACE, win);
        return;
    }
    MPI_Put(own + half, rest, MPI_INT, target, half, rest, MPI_INT, win);
    MPI_Put(own, half, MPI_INT, target, 0, half, MPI_INT, win);
}

static void check_all(const int *values, int count, int expected) {
    for (int i = count - 1; i >= 0; i--) CHECK_EQ(values[i], expected);
}

/* Each holder of the last rank's lock adds one to every element. */
static void locks(int count) {
    int last = size - 1;
    memset(exposed, 0, count * sizeof(int));
    MPI_Barrier(WORLD);
    EACH(round, ROUNDS) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, win);
        MPI_Get(found, count, MPI_INT, last, 0, count, MPI_INT, win);
        MPI_Win_flush(last, win);
        check_all(found, count, found[0]);
        write_all(found[0] + 1, count, last);
        MPI_Win_unlock(last, win);
    }
    MPI_Barrier(WORLD);
    if (rank == last) check_all(exposed, count, ROUNDS * size);
}

/* After each fence, a third rank reads what was written. */
static void fences(int count) {
    EACH(round, ROUNDS) {
        int step = 1 + round / 3 % (size - 1), third = (rank + size - 1) % size;
        MPI_Win_fence(0, win);
        write_all(round, count, (rank + step) % size);
        MPI_Win_fence(0, win);
        MPI_Get(found, count, MPI_INT, third, 0, count, MPI_INT, win);
        check_all(exposed, count, round);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        check_all(found, count, round);
    }
}

static MPI_Group group_of(int member) {
    MPI_Group all, one;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

static void posts(int count) {
    MPI_Group origin = group_of((rank + size - 1) % size), target = group_of((rank + 1) % size);
    EACH(round, ROUNDS) {
        MPI_Win_post(origin, 0, win);
        MPI_Win_start(target, 0, win);
        write_all(round, count, (rank + 1) % size);
        MPI_Win_complete(win);
        MPI_Win_wait(win);
        check_all(exposed, count, round);
    }
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
}

static void allreduces(int count) {
    EACH(round, ROUNDS) {
        EACH(i, count) own[i] = found[i] = i + round * rank;
        MPI_Allreduce(round % 2 ? MPI_IN_PLACE : own, found, count, MPI_INT, MPI_SUM, WORLD);
        EACH(i, count) CHECK_EQ(found[i], size * i + round * size * (size - 1) / 2);
    }
}

int main(void) {
    start();
    MPI_Win_allocate(sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &win);
    EACH(n, LENGTH(counts)) {
        locks(counts[n]);
        fences(counts[n]);
        posts(counts[n]);
        allreduces(counts[n]);
    }
    MPI_Win_free(&win);
    return MPI_Finalize();
}
