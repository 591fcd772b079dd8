/* Every collective: blocking and not, in place and not, on plain ints and on ints with gaps. */
// test: nodes=3,1
#include "common.h"

enum { MOST = 4, ROOM = 2 * MOST * 3002, BLANK = -7 };
static int out[ROOM], in[ROOM];
/* The variant under test. An element is `step` ints from the next. */
static int blocking, in_place, step, n;
static MPI_Datatype type;

#define RUN(call, icall, ...)                                                                      \
    do {                                                                                           \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        blocking ? call(__VA_ARGS__) : icall(__VA_ARGS__, &request);                               \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                                     \
    } while (0)
#define OR_IN_PLACE(buffer) (in_place ? MPI_IN_PLACE : (buffer))

static int value(int owner, int index) { return 100000 * owner + index; }

/* The sum of `value` over the first `owners` ranks. */
static int sum(int owners, int index) {
    return 100000 * owners * (owners - 1) / 2 + owners * index;
}

/* In place, `count` of this rank's values are in `in` from element `at`. */
static void prepare(int at, int count) {
    EACH(i, size * (n + 2) * step) in[i] = BLANK, out[i] = i % step ? 0 : value(rank, i / step);
    if (in_place)
        EACH(i, count) in[(at + i) * step] = value(rank, i);
}

#define HOLDS(at, count, expected)                                                                 \
    EACH(i, count) {                                                                               \
        CHECK_EQ(in[((at) + i) * step], expected);                                                 \
        if (step > 1) CHECK_EQ(in[((at) + i) * step + 1], BLANK);                                  \
    }

static void data_moves(void) {
    int root = size - 1, is_root = rank == root, counts[MOST], places[MOST], same[MOST],
        bytes[MOST];
    MPI_Datatype types[MOST];
    EACH(r, size) {
        counts[r] = r == 1 ? 0 : n, same[r] = n, types[r] = type;
        places[r] = (size - 1 - r) * (n + 1), bytes[r] = places[r] * step * (int)sizeof(int);
    }
    prepare(0, 0);
    RUN(MPI_Bcast, MPI_Ibcast, is_root ? out : in, n, type, root, WORLD);
    HOLDS(0, n, is_root ? BLANK : value(root, i));

    prepare(rank * n, n);
    RUN(MPI_Gather, MPI_Igather, is_root ? OR_IN_PLACE(out) : out, n, type, is_root ? in : NULL, n,
        type, root, WORLD);
    if (is_root) HOLDS(0, size * n, value(i / n, i % n));
    prepare(places[rank], counts[rank]);
    RUN(MPI_Gatherv, MPI_Igatherv, is_root ? OR_IN_PLACE(out) : out, counts[rank], type, in,
        is_root ? counts : NULL, places, type, root, WORLD);
    if (is_root)
        EACH(r, size) HOLDS(places[r], n + 1, i < counts[r] ? value(r, i) : BLANK);

    prepare(0, 0);
    RUN(MPI_Scatter, MPI_Iscatter, is_root ? out : NULL, n, type, is_root ? OR_IN_PLACE(in) : in, n,
        type, root, WORLD);
    HOLDS(0, n, is_root && in_place ? BLANK : value(root, rank * n + i));
    prepare(0, 0);
    RUN(MPI_Scatterv, MPI_Iscatterv, out, counts, places, type, in, counts[rank], type, root,
        WORLD);
    HOLDS(0, n, i < counts[rank] ? value(root, places[rank] + i) : BLANK);

    prepare(rank * n, n);
    RUN(MPI_Allgather, MPI_Iallgather, OR_IN_PLACE(out), n, type, in, n, type, WORLD);
    HOLDS(0, size * n, value(i / n, i % n));
    prepare(places[rank], counts[rank]);
    RUN(MPI_Allgatherv, MPI_Iallgatherv, OR_IN_PLACE(out), counts[rank], type, in, counts, places,
        type, WORLD);
    EACH(r, size) HOLDS(places[r], n + 1, i < counts[r] ? value(r, i) : BLANK);

    prepare(0, size * n);
    RUN(MPI_Alltoall, MPI_Ialltoall, OR_IN_PLACE(out), n, type, in, n, type, WORLD);
    HOLDS(0, size * n, value(i / n, rank * n + i % n));
    prepare(0, size * (n + 1));
    RUN(MPI_Alltoallv, MPI_Ialltoallv, OR_IN_PLACE(out), same, places, type, in, same, places, type,
        WORLD);
    EACH(r, size) HOLDS(places[r], n, value(r, places[rank] + i));
    prepare(0, size * (n + 1));
    RUN(MPI_Alltoallw, MPI_Ialltoallw, OR_IN_PLACE(out), same, bytes, types, in, same, bytes, types,
        WORLD);
    EACH(r, size) HOLDS(places[r], n, value(r, places[rank] + i));
}

/* `op` is a sum of ints, and `count` of `of` are `n` elements. */
static void sums(MPI_Op op, int count, MPI_Datatype of) {
    int root = size / 2, counts[MOST];
    prepare(0, n);
    RUN(MPI_Reduce, MPI_Ireduce, rank == root ? OR_IN_PLACE(out) : out, rank == root ? in : NULL,
        count, of, op, root, WORLD);
    if (rank == root) HOLDS(0, n, sum(size, i));
    prepare(0, n);
    RUN(MPI_Allreduce, MPI_Iallreduce, OR_IN_PLACE(out), in, count, of, op, WORLD);
    HOLDS(0, n, sum(size, i));
    prepare(0, n);
    RUN(MPI_Scan, MPI_Iscan, OR_IN_PLACE(out), in, count, of, op, WORLD);
    HOLDS(0, n, sum(rank + 1, i));
    prepare(0, n);
    RUN(MPI_Exscan, MPI_Iexscan, OR_IN_PLACE(out), in, count, of, op, WORLD);
    if (rank) HOLDS(0, n, sum(rank, i));
    prepare(0, size * n);
    RUN(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, OR_IN_PLACE(out), in, count, of, op,
        WORLD);
    HOLDS(0, n, sum(size, rank * n + i));
    EACH(r, size) counts[r] = r == 1 ? 0 : count;
    prepare(0, size * n);
    RUN(MPI_Reduce_scatter, MPI_Ireduce_scatter, OR_IN_PLACE(out), in, counts, of, op, WORLD);
    if (rank != 1) HOLDS(0, n, sum(size, (rank ? rank - 1 : 0) * n + i));
}

static void add(void *from, void *to, int *len, MPI_Datatype *of) {
    int bytes;
    MPI_Type_size(*of, &bytes);
    EACH(i, *len * bytes / (int)sizeof(int)) ((int *)to)[i * step] += ((int *)from)[i * step];
}

/* Writes the digits of `to` after those of `from`. */
static void append(void *from, void *to, int *len, MPI_Datatype *of) {
    (void)len, (void)of;
    int shift = 1;
    while (shift <= *(int *)to) shift *= 10;
    *(int *)to += *(int *)from * shift;
}

static void an_operation_that_does_not_commute_sees_the_ranks_in_order(void) {
    MPI_Op op;
    MPI_Op_create(append, 0, &op);
    const int lengths[] = {1, 3000};
    EACH(i, LENGTH(lengths)) {
        MPI_Datatype block;
        MPI_Type_contiguous(lengths[i], MPI_INT, &block);
        MPI_Type_commit(&block);
        int expected = 0;
        EACH(r, size) expected = 10 * expected + r + 1;
        out[0] = rank + 1;
        MPI_Allreduce(out, in, 1, block, op, WORLD);
        CHECK_EQ(in[0], expected);
        MPI_Type_free(&block);
    }
    MPI_Op_free(&op);
}

static void the_padding_of_pairs_is_left_alone(void) {
    struct {
        double value;
        int index, guard;
    } mine[2] = {{rank, rank, 1}, {5, rank, 1}}, best[2] = {{0, 0, 9}, {0, 0, 9}};
    MPI_Allreduce(mine, best, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    CHECK(best[0].value == size - 1 && best[0].index == size - 1 && best[0].guard == 9);
    CHECK(best[1].value == 5 && best[1].index == 0 && best[1].guard == 9);
}

static void a_barrier_ends_only_once_all_have_entered(void) {
    MPI_Request request;
    int flag, token = 0;
    if (rank == 1) MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Ibarrier(WORLD, &request);
    if (rank == 0 && size > 1) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        CHECK(!flag);
        MPI_Send(&token, 1, MPI_INT, 1, 0, WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    start();
    CHECK(size <= MOST);
    MPI_Datatype spaced = every_other_int(), whole;
    MPI_Op own_sum;
    MPI_Op_create(add, 1, &own_sum);
    EACH(variant, 10) {
        /* The last two have an element that is longer than the core's buffer. */
        in_place = variant & 1, step = variant < 8 ? 1 + (variant >> 1 & 1) : 1 + in_place;
        blocking = !(variant & 4), n = variant < 8 ? 2 + 40 * (variant % 3) : 3000;
        type = step == 1 ? MPI_INT : spaced;
        data_moves();
        sums(MPI_SUM, n, type);
        MPI_Type_contiguous(n, type, &whole);
        sums(own_sum, 1, committed(whole));
        MPI_Type_free(&whole);
    }
    an_operation_that_does_not_commute_sees_the_ranks_in_order();
    the_padding_of_pairs_is_left_alone();
    a_barrier_ends_only_once_all_have_entered();
    return MPI_Finalize();
}
