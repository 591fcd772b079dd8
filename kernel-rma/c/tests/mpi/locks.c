/* Window locks neither deadlock a correct program nor starve a writer. */
// test: nodes=4
// test: nodes=4 args=polling only=host because="thousands of probes take too long on the model"
#include "common.h"

enum { ROUNDS = 30 };
enum flavour { ALLOCATED, CREATED };

static MPI_Win win;
static long private_word;

/* Makes a window of one zeroed long on each rank. */
static void open_window_on(MPI_Comm comm, enum flavour flavour) {
    long *own = &private_word;
    if (flavour == ALLOCATED)
        MPI_Win_allocate(sizeof *own, sizeof *own, MPI_INFO_NULL, comm, &own, &win);
    else
        MPI_Win_create(own, sizeof *own, sizeof *own, MPI_INFO_NULL, comm, &win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    *own = 0;
    MPI_Win_unlock(rank, win);
    MPI_Barrier(comm);
}

static void open_window(enum flavour flavour) { open_window_on(WORLD, flavour); }

static long load(int target) {
    long value;
    MPI_Get(&value, 1, MPI_LONG, target, 0, 1, MPI_LONG, win);
    MPI_Win_flush(target, win);
    return value;
}

static void store(int target, long value) {
    MPI_Put(&value, 1, MPI_LONG, target, 0, 1, MPI_LONG, win);
    MPI_Win_flush(target, win);
}

/* Lets time pass outside the library. */
static void compute(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {}
}

static void tell(int to) { MPI_Send(NULL, 0, MPI_INT, to, 0, WORLD); }
static void hear(int from) { MPI_Recv(NULL, 0, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE); }

/* Writers move money between two accounts, which they lock in rising order. The auditor reads the
 * accounts in rising and falling order by turns. */
static void ordered_locks_and_lock_all_take_turns(enum flavour flavour, int auditor) {
    open_window(flavour);
    EACH(round, ROUNDS) {
        if (rank == auditor) {
            long sum = 0;
            MPI_Win_lock_all(0, win);
            EACH(step, size) sum += load(round % 2 ? step : size - 1 - step);
            MPI_Win_unlock_all(win);
            CHECK_EQ(sum, 0);
            continue;
        }
        int low = (rank + round) % (size - 1), high = low + 1 + round % (size - 1 - low);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, low, 0, win);
        store(low, load(low) - 5);
        if (round == 1) compute(0.05);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, high, 0, win);
        store(high, load(high) + 5);
        MPI_Win_unlock(round % 2 ? low : high, win);
        MPI_Win_unlock(round % 2 ? high : low, win);
    }
    MPI_Win_free(&win);
}

/* Two readers overlap, under lock-all or under two shared locks, until they see the writer's flag. */
static void a_writer_gets_its_turn_among_readers(int all) {
    open_window(ALLOCATED);
    if (rank == 1) {
        hear(2), hear(3);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        store(0, 1);
        MPI_Win_unlock(0, win);
    } else if (rank > 1) {
        compute(0.01 * rank);
        for (long turn = 0, flag = 0; !flag; turn++) {
            CHECK(turn < 500);
            if (all) {
                MPI_Win_lock_all(0, win);
            } else {
                MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
                MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
            }
            flag = load(0);
            if (turn == 0) tell(1);
            compute(0.02);
            if (all)
                MPI_Win_unlock_all(win);
            else
                MPI_Win_unlock(0, win), MPI_Win_unlock(rank, win);
        }
    }
    MPI_Win_free(&win);
}

/* Rank 1 keeps a lock until rank 2 has been through an epoch of the other kind, on other targets. */
static void a_lock_is_held_across_a_message(int writer) {
    open_window(ALLOCATED);
    if (rank == 2) hear(1);
    if (rank == 1 || rank == 2) {
        if (rank == writer)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3, 0, win), store(3, 7);
        else
            MPI_Win_lock_all(0, win), (void)load(0);
        if (rank == 1) tell(2), hear(2);
        if (rank == writer)
            MPI_Win_unlock(3, win);
        else
            MPI_Win_unlock_all(win);
        if (rank == 2) tell(1);
    }
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, 3, 0, win);
    CHECK_EQ(load(3), 7);
    MPI_Win_unlock(3, win);
    MPI_Win_free(&win);
}

/* No barrier keeps the late ranks' exclusive locks from the early ranks' lock-all. */
static void all_enter_lock_all_around_a_barrier(void) {
    open_window(CREATED);
    EACH(round, 5) {
        compute(0.002 * ((rank + round) % size));
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
        store(rank, 10 * round + rank);
        MPI_Win_unlock(rank, win);
        MPI_Win_lock_all(0, win);
        MPI_Barrier(WORLD);
        EACH(target, size) CHECK_EQ(load(target), 10 * round + target);
        MPI_Barrier(WORLD);
        MPI_Win_unlock_all(win);
    }
    MPI_Win_free(&win);
}

/* The auditor, rank 2, reads its own account and then waits for rank 3, which computes. Meanwhile rank
 * 1 asks for accounts 0 and 2. If it got the first, neither could ever finish. The auditor polls on a
 * window of all ranks, or blocks on one without rank 3. */
static void a_long_audit_keeps_writers_out(int polls, double seconds) {
    MPI_Comm comm;
    MPI_Comm_split(WORLD, polls || rank < 3 ? 0 : MPI_UNDEFINED, rank, &comm);
    if (comm != MPI_COMM_NULL) open_window_on(comm, ALLOCATED);
    if (rank == 1) {
        hear(2);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win), store(0, -5);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, win), store(2, 5);
        MPI_Win_unlock(2, win), MPI_Win_unlock(0, win);
    } else if (rank == 2) {
        MPI_Win_lock_all(0, win);
        CHECK_EQ(load(2), 0);
        tell(1), tell(3);
        for (int arrived = !polls; !arrived;) MPI_Iprobe(3, 0, WORLD, &arrived, MPI_STATUS_IGNORE);
        hear(3);
        CHECK_EQ(load(0), 0);
        MPI_Win_unlock_all(win);
    } else if (rank == 3) {
        hear(2);
        int arrived;
        for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;)
            if (polls) MPI_Iprobe(0, 0, WORLD, &arrived, MPI_STATUS_IGNORE);
        tell(2);
    }
    if (comm != MPI_COMM_NULL) MPI_Win_free(&win), MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
    start();
    if (argc > 1 && strcmp(argv[1], "polling") == 0) {
        a_long_audit_keeps_writers_out(1, 8);
        return MPI_Finalize();
    }
    a_long_audit_keeps_writers_out(0, 0.5);
    ordered_locks_and_lock_all_take_turns(ALLOCATED, size - 1);
    ordered_locks_and_lock_all_take_turns(CREATED, 1);
    EACH(all, 2) a_writer_gets_its_turn_among_readers(all);
    a_lock_is_held_across_a_message(1);
    a_lock_is_held_across_a_message(2);
    all_enter_lock_all_around_a_barrier();
    MPI_Finalize();
    return 0;
}
