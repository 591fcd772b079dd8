/* Puts and gets from rank 0 to rank 1 on another host, over spy.c.
 *
 * Usage: one_sided allocate|create|dynamic|armci|a1 PART
 * PART is locks, batches or many, or else says which transfers must be the provider's own writes and
 * reads: all, long or none. */
#include <a1.h>
#include <armci.h>
#include <dlfcn.h>

#include "../mpi/common.h"
#include "spy.h"

enum { LONG = 1 << 20, LONGEST = 3 * LONG + 5, SKEW = 3 };
static const int lengths[] = {1, 8, 513, 32768, 32769, 100001, LONG, LONGEST};

/* What rank 1 exposes. */
static struct memory {
    long done, sum;
    unsigned char readable[LONGEST + SKEW], writable[LENGTH(lengths)][LONGEST + 2 * SKEW];
} *own;

static unsigned char buffer[LONGEST + 1];
static struct spy_counts *counts;
static const char *kind;
static MPI_Win win;
/* Where rank 0 names rank 1's memory. */
static MPI_Aint base;

#define AT(field) (base + (MPI_Aint)((char *)&own->field - (char *)own))

static int is(const char *name) { return !strcmp(kind, name); }
static unsigned char pattern(int seed, int index) { return 1 + (seed + index) % 251; }

static void expose(void) {
    void *parts[2];
    if (is("armci")) {
        ARMCI_Init();
        CHECK_EQ(ARMCI_Malloc(parts, sizeof *own), 0);
        own = parts[rank];
    } else if (is("a1")) {
        CHECK_EQ(A1_Initialize(A1_THREAD_SINGLE), 0);
        CHECK_EQ(A1_Alloc_segment((void **)&own, sizeof *own), 0);
    } else if (is("create")) {
        CHECK(own = malloc(sizeof *own));
        MPI_Win_create(own, sizeof *own, 1, MPI_INFO_NULL, WORLD, &win);
    } else if (is("dynamic")) {
        CHECK(own = malloc(sizeof *own));
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
        MPI_Win_attach(win, own, sizeof *own);
    } else {
        MPI_Win_allocate(sizeof *own, 1, MPI_INFO_NULL, WORLD, &own, &win);
    }
    memset(own, 0, sizeof *own);
    EACH(i, LENGTH(own->readable)) own->readable[i] = pattern(99, i);
    if (is("armci") || is("a1") || is("dynamic")) MPI_Get_address(own, &base);
    MPI_Bcast(&base, 1, MPI_AINT, 1, WORLD);
}

/* Closes the memory, which must end its registration. A1's stays open until the process ends. */
static void withdraw(void) {
    if (is("armci")) {
        ARMCI_Free(own);
        ARMCI_Finalize();
    } else if (is("a1")) {
        A1_Finalize();
    } else {
        MPI_Win_free(&win);
    }
    if (!is("a1")) CHECK_EQ(counts->open_exposures, 0);
}

static void put(void *from, MPI_Aint to, int len) {
    if (is("armci")) ARMCI_Put(from, (void *)to, len, 1), ARMCI_Fence(1);
    else if (is("a1")) A1_Put(1, from, (void *)to, len), A1_Flush(1);
    else MPI_Put(from, len, MPI_BYTE, 1, to, len, MPI_BYTE, win), MPI_Win_flush(1, win);
}

static void get(void *to, MPI_Aint from, int len) {
    if (is("armci")) ARMCI_Get((void *)from, to, len, 1);
    else if (is("a1")) A1_Get(1, (void *)from, to, len);
    else MPI_Get(to, len, MPI_BYTE, 1, from, len, MPI_BYTE, win), MPI_Win_flush(1, win);
}

/* Makes no call, so the job hangs unless rank 0's operations complete without one. */
static void compute_until_done(void) {
    while (!__atomic_load_n(&own->done, __ATOMIC_ACQUIRE)) {}
}

static void transfers(const char *path) {
    int is_mpi = !is("armci") && !is("a1"), none = !strcmp(path, "none"), all = !strcmp(path, "all");
    long done = 1;
    expose();
    if (is_mpi) MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        EACH(n, LENGTH(lengths)) {
            int len = lengths[n];
            long written = counts->written, read = counts->read;
            EACH(i, len) buffer[i] = pattern(n, i);
            put(buffer, AT(writable[n][SKEW]), len);
            memset(buffer, 0, len + 1);
            get(buffer, AT(readable[SKEW]), len);
            EACH(i, len + 1) CHECK_EQ(buffer[i], i < len ? pattern(99, SKEW + i) : 0);
            if (none || all || len >= LONG) {
                CHECK_EQ(counts->written - written, none ? 0 : len);
                CHECK_EQ(counts->read - read, none ? 0 : len);
            }
        }
        put(&done, AT(done), sizeof done);
    } else {
        compute_until_done();
        EACH(n, LENGTH(lengths)) EACH(i, LENGTH(own->writable[n])) {
            int inside = i >= SKEW && i < SKEW + lengths[n];
            CHECK_EQ(own->writable[n][i], inside ? pattern(n, i - SKEW) : 0);
        }
        /* The memory is registered once. A refusal ends the attempts, after four keys. */
        if (none) CHECK(counts->exposures <= 1 && counts->refusals <= 4);
        else CHECK_EQ(counts->exposures, 1);
    }
    if (is_mpi) MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    withdraw();
}

/* A lock and an accumulate need the target's context, which its thread then advances. */
static void locks(void) {
    long one = 1;
    expose();
    MPI_Barrier(WORLD);
    if (rank == 0) {
        EACH(i, 10) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
            MPI_Accumulate(&one, 1, MPI_LONG, 1, AT(sum), 1, MPI_LONG, MPI_SUM, win);
            MPI_Win_unlock(1, win);
        }
        MPI_Win_lock_all(0, win);
        put(&one, AT(done), sizeof one);
        MPI_Win_unlock_all(win);
    } else {
        compute_until_done();
        CHECK_EQ(own->sum, 10);
    }
    withdraw();
}

/* Each MPI call replaces or adds, so the result also shows that they kept their order. */
static void batches(void) {
    enum { CALLS = 5000 };
    static long values[CALLS];
    long one = 1, expected = 0;
    EACH(i, CALLS) {
        values[i] = i;
        expected = !is("armci") && i % 1000 == 500 ? i : expected + i;
    }
    expose();
    if (!is("armci")) MPI_Win_lock_all(0, win);
    MPI_Barrier(WORLD);
    long before = counts->messages;
    EACH(i, rank == 0 ? CALLS : 0) {
        MPI_Op op = i % 1000 == 500 ? MPI_REPLACE : MPI_SUM;
        if (is("armci")) ARMCI_Acc(ARMCI_ACC_LNG, &one, &values[i], (void *)AT(sum), sizeof one, 1);
        else MPI_Accumulate(&values[i], 1, MPI_LONG, 1, AT(sum), 1, MPI_LONG, op, win);
    }
    if (is("armci")) ARMCI_AllFence();
    else MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    printf("%ld messages\n", counts->messages - before);
    if (rank == 0) CHECK(counts->messages - before < CALLS / 10);
    else CHECK_EQ(own->sum, expected);
    withdraw();
}

/* More windows than the device's table has regions. The provider is a pinning one. */
static void many_windows(void) {
    enum { WINDOWS = 10000 };
    static MPI_Win windows[WINDOWS];
    static long words[WINDOWS];
    EACH(i, WINDOWS) MPI_Win_create(&words[i], sizeof(long), 1, MPI_INFO_NULL, WORLD, &windows[i]);
    CHECK_EQ(counts->exposures, 0);
    MPI_Barrier(WORLD);
    EACH(i, rank == 0 ? WINDOWS : 0) {
        long value = 7 * i + 1;
        MPI_Win_lock(MPI_LOCK_SHARED, 1, MPI_MODE_NOCHECK, windows[i]);
        MPI_Put(&value, 1, MPI_LONG, 1, 0, 1, MPI_LONG, windows[i]);
        MPI_Win_unlock(1, windows[i]);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK_EQ(counts->written, WINDOWS * sizeof(long));
    else EACH(i, WINDOWS) CHECK_EQ(words[i], 7 * i + 1);
    EACH(i, WINDOWS) MPI_Win_free(&windows[i]);
    CHECK_EQ(counts->open_exposures, 0);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 3);
    start();
    CHECK(counts = dlsym(dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD), "spy_counts"));
    kind = argv[1];
    if (!strcmp(argv[2], "locks")) locks();
    else if (!strcmp(argv[2], "batches")) batches();
    else if (!strcmp(argv[2], "many")) many_windows();
    else transfers(argv[2]);
    printf("passed\n");
    return MPI_Finalize();
}
