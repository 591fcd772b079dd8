/* Contiguous puts and gets: flushed, with a request, in bursts, and in each kind of epoch. */
#include "sweep.h"

/* Where the data starts in a private buffer and in the window. Neither is aligned. */
enum { HERE = 3, THERE = 13, GUARD = 64, BURST = 50 };

static MPI_Win win;
static MPI_Aint target;
static MPI_Group other;
static int bytes;

static void start_put(void) {
    MPI_Put(source + HERE, bytes, MPI_BYTE, 1, target, bytes, MPI_BYTE, win);
}

static void put(void) {
    start_put();
    MPI_Win_flush(1, win);
}

static void get(void) {
    MPI_Get(result + HERE, bytes, MPI_BYTE, 1, target, bytes, MPI_BYTE, win);
    MPI_Win_flush(1, win);
}

static void rput(void) {
    MPI_Request request;
    MPI_Rput(source + HERE, bytes, MPI_BYTE, 1, target, bytes, MPI_BYTE, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush(1, win);
}

static void rget(void) {
    MPI_Request request;
    MPI_Rget(result + HERE, bytes, MPI_BYTE, 1, target, bytes, MPI_BYTE, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void put_burst(void) {
    for (int each = bytes / BURST, at = 0; at < bytes; at += each)
        MPI_Put(source + HERE + at, each, MPI_BYTE, 1, target + at, each, MPI_BYTE, win);
    MPI_Win_flush_all(win);
}

static void get_burst(void) {
    for (int each = bytes / BURST, at = 0; at < bytes; at += each)
        MPI_Get(result + HERE + at, each, MPI_BYTE, 1, target + at, each, MPI_BYTE, win);
    MPI_Win_flush_local(1, win);
}

static void prepare(const struct window *window, int size) {
    win = window->handle, target = window->base + THERE, bytes = size;
    fill(source + HERE, bytes, 1);
    fill(result, HERE + bytes + GUARD, 2);
    fill(window->memory, THERE + bytes + GUARD, 3);
    synchronise(window);
}

/* Whether `buffer` holds sequence `before`, except for `bytes` at `at`: sequence `now` from `from` on. */
static bool is_changed(const unsigned char *buffer, int before, int at, int now, int from) {
    return holds(buffer, at, before, 0) && holds(buffer + at, bytes, now, from) &&
           holds(buffer + at + bytes, GUARD, before, at + bytes);
}

static void transfer(const struct window *window, int size, void (*step)(void), bool is_put) {
    prepare(window, size);
    if (rank == 0) step();
    synchronise(window);
    if (is_put && rank == 1) require(is_changed(window->memory, 3, THERE, 1, 0));
    if (!is_put && rank == 0) require(is_changed(result, 2, HERE, 3, THERE));
    measure(ORIGIN, step);
}

void sweep_transfers(const struct window *window) {
    static const int sizes[] = {1, 24, 300, 3000, 40000, 700001, LONGEST};
    static const int some[] = {8, 3000, 700001}, bursts[] = {8 * BURST, 1000 * BURST};
    const char *flavour = window->flavour;
    EACH(size, sizes) {
        if (row("put", *size, "%s", flavour)) transfer(window, *size, put, true);
        if (row("get", *size, "%s", flavour)) transfer(window, *size, get, false);
    }
    EACH(size, bursts) {
        if (row("put", *size, "%s,burst", flavour)) transfer(window, *size, put_burst, true);
        if (row("get", *size, "%s,burst", flavour)) transfer(window, *size, get_burst, false);
    }
    EACH(size, some) {
        if (row("request", *size, "%s,rput", flavour)) transfer(window, *size, rput, true);
        if (row("request", *size, "%s,rget", flavour)) transfer(window, *size, rget, false);
    }
}

static void in_fence(void) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (rank == 0) start_put();
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void in_pscw(void) {
    if (rank == 0) {
        MPI_Win_start(other, 0, win);
        start_put();
        MPI_Win_complete(win);
    } else {
        MPI_Win_post(other, 0, win);
        MPI_Win_wait(win);
    }
}

static void in_lock(int kind) {
    MPI_Win_lock(kind, 1, 0, win);
    start_put();
    MPI_Win_unlock(1, win);
}

static void in_exclusive_lock(void) { in_lock(MPI_LOCK_EXCLUSIVE); }
static void in_shared_lock(void) { in_lock(MPI_LOCK_SHARED); }

static void in_lock_all(void) {
    MPI_Win_lock_all(0, win);
    start_put();
    MPI_Win_unlock_all(win);
}

void sweep_epochs(const struct window *window) {
    static const struct epoch {
        const char *name;
        void (*step)(void);
        enum driver driver;
    } epochs[] = {
        {"fence", in_fence, BOTH},
        {"pscw", in_pscw, BOTH},
        {"exclusive", in_exclusive_lock, ORIGIN},
        {"shared", in_shared_lock, ORIGIN},
        {"lock_all", in_lock_all, ORIGIN},
    };
    static const int sizes[] = {12, 20000};
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){!rank}, &other);
    EACH(epoch, epochs) EACH(size, sizes) {
        if (!row("epoch", *size, "%s,%s", window->flavour, epoch->name)) continue;
        MPI_Win_lock_all(0, window->handle);
        prepare(window, *size);
        MPI_Win_unlock_all(win);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0 || epoch->driver == BOTH) epoch->step();
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
        if (rank == 1) require(is_changed(window->memory, 3, THERE, 1, 0));
        MPI_Win_unlock(rank, win);
        measure(epoch->driver, epoch->step);
    }
    MPI_Group_free(&other);
    MPI_Group_free(&world);
}
