/* One-sided calls on arrays of structs and of padded pairs touch their fields and nothing else. */
// test: nodes=2 only=host,sim because="only Linux has paths of their own for them"
#include "common.h"

enum { COUNT = 700, INTS = 11, TAKEN = 6, ROOM = COUNT * INTS };
/* The ints of a struct that its datatype takes, in their order. The last field lies first. */
static const int taken[TAKEN] = {3, 4, 5, 7, 9, 1};
static int exposed[ROOM], expected[ROOM], packed[COUNT * TAKEN];

static MPI_Datatype struct_type(void) {
    MPI_Datatype two, fields, type;
    MPI_Type_vector(2, 1, 2, MPI_INT, &two);
    MPI_Type_create_struct(3, (int[]){3, 1, 1}, (MPI_Aint[]){3 * sizeof(int), 7 * sizeof(int), sizeof(int)},
                           (MPI_Datatype[]){MPI_INT, two, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, INTS * sizeof(int), &type);
    return committed(type);
}

static void structs(int count) {
    MPI_Win win;
    MPI_Request request;
    MPI_Datatype type = struct_type();
    int peer = 1 - rank, len = count * TAKEN, first = ROOM - count * INTS + 1;
    EACH(i, ROOM) exposed[i] = expected[i] = -i;
    EACH(i, len) packed[i] = i + 1, expected[first + i / TAKEN * INTS + taken[i % TAKEN]] = 2 * (i + 1);
    MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    CHECK_EQ(MPI_Put(packed, len, MPI_INT, peer, first, count, type, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Win_flush(peer, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Accumulate(packed, len, MPI_INT, peer, first, count, type, MPI_SUM, win), MPI_SUCCESS);
    /* Only the last int of one field is past the end, and no other may be written either. */
    CHECK_EQ(MPI_Put(packed, len, MPI_INT, peer, first + 1, count, type, win), MPI_ERR_RMA_RANGE);
    CHECK_EQ(MPI_Win_flush(peer, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Rget(packed, len, MPI_INT, peer, first, count, type, win, &request), MPI_SUCCESS);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EACH(i, len) CHECK_EQ(packed[i], 2 * (i + 1));
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    EACH(i, ROOM) CHECK_EQ(exposed[i], expected[i]);
}

static void pairs(void) {
    struct pair {
        double value;
        int index, guard;
    } *best, mine[3] = {{2, 5, 1}, {1, 3, 1}, {0, 3, 1}};
    MPI_Win win;
    MPI_Win_allocate(sizeof mine, 1, MPI_INFO_NULL, WORLD, &best, &win);
    /* The first call of an operation on a type takes the general path, and the second the fast one. */
    EACH(round, 2) {
        EACH(i, 3) best[i] = (struct pair){1, 4, 9};
        MPI_Win_fence(0, win);
        MPI_Accumulate(mine, 3, MPI_DOUBLE_INT, 1 - rank, 0, 3, MPI_DOUBLE_INT, MPI_MAXLOC, win);
        MPI_Win_fence(0, win);
        EACH(i, 3) CHECK(best[i].value == (i ? 1 : 2) && best[i].index == (i < 2 ? mine[i].index : 4) && best[i].guard == 9);
    }
    MPI_Win_free(&win);
}

int main(void) {
    start();
    structs(5);
    structs(COUNT);
    pairs();
    return MPI_Finalize();
}
