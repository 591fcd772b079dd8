/* Long random sequences of collectives, with no barrier between them, on two communicators at once. On one
 * machine they wrap every ring of the ranks' mailboxes, while some ranks run ahead and others lag. */
// test: nodes=5,2,3 args=1200 only=host because="nodes have no collectives in shared memory"
// test: nodes=64 args=40 only=host because="nodes have no collectives in shared memory" one-host="it fills one machine"
#include <unistd.h>

#include "common.h"

enum { MOST = 64, ROOM = 1 << 19, BLANK = 7 };
static unsigned in[ROOM], out[ROOM];
static MPI_Op compose_op;

/* The same on every rank, as long as all ask equally often. */
static int random_below(int limit) {
    static unsigned long long state = 1;
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    return (int)((state >> 33) % (unsigned)limit);
}

/* The call under test. */
static int step, me, ranks;
static MPI_Op op;

static unsigned value(int owner, int index) {
    return ((unsigned)(step * 64 + owner) * 2654435761u + (unsigned)index * 40503u) | 0x10000;
}

/* The map x -> a x + b of 16-bit numbers, with a in the high half. Composing them does not commute. */
static unsigned compose(unsigned first, unsigned second) {
    return (first >> 16) * (second >> 16) << 16 | (((second >> 16) * first + second) & 0xffff);
}

static void compose_all(void *from, void *to, int *len, MPI_Datatype *type) {
    (void)type;
    EACH(i, *len) ((unsigned *)to)[i] = compose(((unsigned *)from)[i], ((unsigned *)to)[i]);
}

/* The values of the first `owners` ranks, combined in their order. */
static unsigned combined(int owners, int index) {
    unsigned all = value(0, index);
    for (int r = 1; r < owners; r++) all = op == MPI_SUM ? all + value(r, index) : compose(all, value(r, index));
    return all;
}

/* The length of the block that `from` has for `to`, where those differ. It is the same in both directions. */
static int varied(int from, int to, int n) { return (from + to + step) % 4 * n / 3; }

/* Has `count` of this rank's values in `out`, and in place also from `in[at]` on. `in` has `room` elements. */
static const void *prepare(int count, int room, int in_place, int at) {
    EACH(i, count) out[i] = value(me, i);
    EACH(i, room + 1) in[i] = BLANK;
    if (in_place) memcpy(in + at, out, (size_t)count * sizeof *out);
    return in_place ? MPI_IN_PLACE : out;
}

#define HOLDS(at, count, expected) EACH(i, count) CHECK_EQ(in[(at) + i], expected)
#define T MPI_UNSIGNED

static void one_call(MPI_Comm comm, int kind, int n, int root, int in_place) {
    int counts[MOST], places[MOST], packed[MOST], total = 0, is_root = me == root, all = ranks * n;
    EACH(r, ranks) {
        counts[r] = varied(r, kind == 8 ? me : 0, n), places[r] = (ranks - 1 - r) * n;
        packed[r] = total, total += counts[r];
    }
    switch (kind) {
    case 0: MPI_Barrier(comm); break;
    case 1:
        prepare(n, n, is_root, 0);
        MPI_Bcast(in, n, T, root, comm);
        HOLDS(0, n + 1, i < n ? value(root, i) : BLANK);
        break;
    case 2:
        MPI_Gather(prepare(n, all, in_place && is_root, me * n), n, T, in, n, T, root, comm);
        HOLDS(0, all + 1, is_root && i < all ? value(i / n, i % n) : BLANK);
        break;
    case 3:
        MPI_Gatherv(prepare(counts[me], all, in_place && is_root, places[me]), counts[me], T, in, counts, places, T,
                    root, comm);
        EACH(r, ranks) HOLDS(places[r], n, is_root && i < counts[r] ? value(r, i) : BLANK);
        break;
    case 4:
        prepare(all, n, 0, 0);
        MPI_Scatter(out, n, T, in_place && is_root ? MPI_IN_PLACE : in, n, T, root, comm);
        HOLDS(0, n + 1, i < n && !(in_place && is_root) ? value(root, me * n + i) : BLANK);
        break;
    case 5:
        prepare(all, n, 0, 0);
        MPI_Scatterv(out, counts, places, T, in, counts[me], T, root, comm);
        HOLDS(0, n + 1, i < counts[me] ? value(root, places[me] + i) : BLANK);
        break;
    case 6:
        MPI_Allgatherv(prepare(counts[me], all, in_place, places[me]), counts[me], T, in, counts, places, T, comm);
        EACH(r, ranks) HOLDS(places[r], n, i < counts[r] ? value(r, i) : BLANK);
        break;
    case 7:
        MPI_Alltoall(prepare(all, all, in_place, 0), n, T, in, n, T, comm);
        HOLDS(0, all + 1, i < all ? value(i / n, me * n + i % n) : BLANK);
        break;
    case 8:
        MPI_Alltoallv(prepare(all, all, in_place, 0), counts, places, T, in, counts, places, T, comm);
        EACH(r, ranks)
        HOLDS(places[r], n, i < counts[r] ? value(r, places[me] + i) : in_place ? value(me, places[r] + i) : BLANK);
        break;
    case 9:
        MPI_Reduce(prepare(n, n, in_place && is_root, 0), in, n, T, op, root, comm);
        HOLDS(0, n + 1, is_root && i < n ? combined(ranks, i) : BLANK);
        break;
    case 10:
        MPI_Allreduce(prepare(n, n, in_place, 0), in, n, T, op, comm);
        HOLDS(0, n + 1, i < n ? combined(ranks, i) : BLANK);
        break;
    case 11:
        MPI_Scan(prepare(n, n, in_place, 0), in, n, T, op, comm);
        HOLDS(0, n + 1, i < n ? combined(me + 1, i) : BLANK);
        break;
    case 12:
        MPI_Exscan(prepare(n, n, in_place, 0), in, n, T, op, comm);
        HOLDS(0, n + 1, i == n ? BLANK : me > 0 ? combined(me, i) : in_place ? value(0, i) : BLANK);
        break;
    case 13:
        MPI_Reduce_scatter(prepare(total, total, in_place, 0), in, counts, T, op, comm);
        HOLDS(0, counts[me], combined(ranks, packed[me] + i));
        break;
    case 14:
        MPI_Reduce_scatter_block(prepare(all, all, in_place, 0), in, n, T, op, comm);
        HOLDS(0, n, combined(ranks, me * n + i));
        break;
    default:
        MPI_Allgather(prepare(n, all, in_place, me * n), n, T, in, n, T, comm);
        HOLDS(0, all + 1, i < all ? value(i / n, i % n) : BLANK);
    }
}

static void random_calls(int steps) {
    MPI_Comm comms[2] = {WORLD, MPI_COMM_NULL};
    MPI_Request pending = MPI_REQUEST_NULL;
    int one = 1, sum = size;
    for (int last = step + steps; step < last;) {
        /* Each run has one kind of call, so that those which need not wait get far ahead. */
        int kind = random_below(16), which = random_below(2), root = random_below(MOST), laggard = random_below(2 * size);
        int limits[] = {12, 40, 3000, (size > 8 ? 1 << 17 : ROOM - 1) / size / 2}, limit = limits[random_below(4)];
        int repeats = limit < 100 && size < 8 && random_below(4) == 0 ? 80 : 1 + random_below(2);
        op = random_below(2) ? MPI_SUM : compose_op;
        if (comms[1] == MPI_COMM_NULL || random_below(8) == 0) {
            if (comms[1] != MPI_COMM_NULL) MPI_Comm_free(&comms[1]);
            MPI_Comm_split(WORLD, rank >= random_below(size), -rank, &comms[1]);
        }
        if (random_below(4) == 0) {
            MPI_Wait(&pending, MPI_STATUS_IGNORE);
            CHECK_EQ(sum, size);
            sum = 0;
            MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, &pending);
        }
        /* Only a rank whose errors are fatal runs ahead. */
        MPI_Comm_set_errhandler(comms[which], rank == random_below(2 * size) ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
        MPI_Comm_rank(comms[which], &me);
        MPI_Comm_size(comms[which], &ranks);
        if (rank == laggard) usleep(300);
        EACH(i, repeats) step++, one_call(comms[which], kind, random_below(limit < ROOM / size ? limit : 1), root % ranks, random_below(2));
    }
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    CHECK_EQ(sum, size);
    MPI_Comm_free(&comms[1]);
}

static void more_communicators_than_can_have_mailboxes(void) {
    static MPI_Comm comms[300];
    me = rank, ranks = size, op = MPI_SUM;
    EACH(i, LENGTH(comms)) MPI_Comm_dup(WORLD, &comms[i]);
    EACH(i, 2 * LENGTH(comms)) step++, one_call(comms[i % LENGTH(comms)], 9 + i % 3, 50, i % size, 0);
    EACH(i, LENGTH(comms)) MPI_Comm_free(&comms[i]);
}

/* Through the core this would hang. It holds for each new communicator only if freed mailboxes come back. */
static void a_root_runs_ahead_on_its_machine(void) {
    MPI_Comm machine, comm;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &me);
    MPI_Comm_size(machine, &ranks);
    EACH(i, 300) {
        MPI_Comm_dup(machine, &comm);
        MPI_Barrier(comm);
        if (me > 0) MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        EACH(j, 3) step++, one_call(comm, 1, 100, 0, 0);
        for (int r = 1; me == 0 && r < ranks; r++) MPI_Send(NULL, 0, MPI_INT, r, 0, comm);
        MPI_Comm_free(&comm);
    }
    MPI_Comm_free(&machine);
}

int main(int argc, char **argv) {
    start();
    CHECK(argc == 2 && size <= MOST);
    MPI_Op_create(compose_all, 0, &compose_op);
    random_calls(atoi(argv[1]));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    if (size < 8) {
        more_communicators_than_can_have_mailboxes();
        /* Every rank has freed them all before any looks for room again. */
        MPI_Barrier(WORLD);
        a_root_runs_ahead_on_its_machine();
    }
    return MPI_Finalize();
}
