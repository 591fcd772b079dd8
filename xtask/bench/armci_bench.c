/* ARMCI benchmark for two ranks, in the standard interfaces only, so that the same source measures
 * any implementation.
 *
 * Usage: armci_bench [scale]
 * Prints "name<TAB>nanoseconds per operation", the best of five passes. Puts and accumulates are
 * timed to remote completion. Rank 1 waits in a barrier meanwhile. After each row every word of both
 * sides is compared with its closed form, gaps included; a wrong one ends the run.
 */
#include <armci.h>
#include <message.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORDS = 1 << 17, PASSES = 5, PITCH = 512, FAR = 1 };

enum verb { PUT, GET, ADD, FETCH_ADD, SWAP };

/* It moves `height` runs of `width` doubles, which are packed at the origin and PITCH apart at the
 * target. */
static const struct row {
    const char *name;
    enum verb verb;
    int width, height, repeats;
} rows[] = {
    {"put_8B", PUT, 1, 1, 50000},
    {"get_8B", GET, 1, 1, 50000},
    {"put_4KiB", PUT, 512, 1, 20000},
    {"get_4KiB", GET, 512, 1, 20000},
    {"put_1MiB", PUT, WORDS, 1, 200},
    {"get_1MiB", GET, WORDS, 1, 200},
    {"put_tile_128x128", PUT, 128, 128, 200},
    {"get_tile_128x128", GET, 128, 128, 200},
    {"acc_tile_4x4", ADD, 4, 4, 10000},
    {"acc_column_128", ADD, 1, 128, 500},
    {"acc_tile_128x128", ADD, 128, 128, 100},
    {"fetch_add", FETCH_ADD, 0, 0, 20000},
    {"swap", SWAP, 0, 0, 20000},
};

static void *arrays[2], *counters[2];
static double *near, factor = 2;
static long ticket;

static void require(int holds, const struct row *row) {
    if (holds) return;
    fprintf(stderr, "%s: wrong data\n", row->name);
    ARMCI_Error("wrong data", 1);
}

static void step(const struct row *row) {
    int count[] = {row->width * (int)sizeof(double), row->height};
    int packed[] = {count[0]}, pitched[] = {PITCH * sizeof(double)};
    void *far = arrays[FAR];
    long old = ticket + 1;
    switch (row->verb) {
    case PUT:
        if (row->height == 1) ARMCI_Put(near, far, count[0], FAR);
        else ARMCI_PutS(near, packed, far, pitched, count, 1, FAR);
        ARMCI_Fence(FAR);
        break;
    case GET:
        if (row->height == 1) ARMCI_Get(far, near, count[0], FAR);
        else ARMCI_GetS(far, pitched, near, packed, count, 1, FAR);
        break;
    case ADD:
        ARMCI_AccS(ARMCI_ACC_DBL, &factor, near, packed, far, pitched, count, 1, FAR);
        ARMCI_Fence(FAR);
        break;
    case FETCH_ADD:
    case SWAP:
        ARMCI_Rmw(row->verb == SWAP ? ARMCI_SWAP_LONG : ARMCI_FETCH_AND_ADD_LONG, &old,
                  counters[FAR], 1, FAR);
        require(old == ticket++, row);
    }
}

static double near_at_first(int word) { return word + 1; }
static double far_at_first(int word) { return -word - 1; }

/* The target's memory is reached by ARMCI alone, since some implementations allow no other way. */
static void reset(void) {
    for (int i = 0; i < WORDS; i++) near[i] = far_at_first(i);
    ARMCI_Put(near, arrays[FAR], WORDS * sizeof *near, FAR);
    ARMCI_PutValueLong(ticket = 0, counters[FAR], FAR);
    ARMCI_Fence(FAR);
    for (int i = 0; i < WORDS; i++) near[i] = near_at_first(i);
}

static void verify(const struct row *row, long steps) {
    int moved = row->width * row->height, pitch = row->height == 1 ? WORDS : PITCH;
    for (int i = 0; i < WORDS; i++) {
        int fetched = row->verb == GET && i < moved;
        double due = fetched ? far_at_first(i / row->width * pitch + i % row->width) : near_at_first(i);
        require(near[i] == due, row);
    }
    ARMCI_Get(arrays[FAR], near, WORDS * sizeof *near, FAR);
    for (int i = 0; i < WORDS; i++) {
        int inside = i % pitch < row->width && i / pitch < row->height;
        double due = far_at_first(i), sent = near_at_first(i / pitch * row->width + i % pitch);
        if (inside && row->verb == PUT) due = sent;
        if (inside && row->verb == ADD) due += factor * sent * (double)steps;
        require(near[i] == due, row);
    }
}

static void measure(const struct row *row, double scale) {
    long repeats = row->repeats * scale < 1 ? 1 : (long)(row->repeats * scale);
    double best = 0;
    reset();
    for (int pass = 0; pass < PASSES; pass++) {
        double start = armci_timer();
        for (long i = 0; i < repeats; i++) step(row);
        double each = (armci_timer() - start) / (double)repeats;
        if (pass == 0 || each < best) best = each;
    }
    verify(row, PASSES * repeats);
    printf("%s\t%.1f\n", row->name, best * 1e9);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    ARMCI_Init();
    double scale = argc > 1 ? atof(argv[1]) : 1;
    if (armci_msg_nproc() != 2 || argc > 2 || !(scale > 0 && scale <= 1000))
        ARMCI_Error("usage, on two ranks: armci_bench [scale up to 1000]", 2);
    near = ARMCI_Malloc_local(WORDS * sizeof *near);
    if (!near || ARMCI_Malloc(arrays, WORDS * sizeof *near) || ARMCI_Malloc(counters, sizeof ticket))
        ARMCI_Error("out of memory", 1);

    int rank = armci_msg_me();
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        if (rank != FAR) measure(&rows[i], scale);
        ARMCI_Barrier();
    }

    ARMCI_Free(counters[rank]);
    ARMCI_Free(arrays[rank]);
    ARMCI_Free_local(near);
    ARMCI_Finalize();
    MPI_Finalize();
    return 0;
}
