/* Every operation, in every kind of epoch, on every flavour of window. */
// test: nodes=1 blackhole="skip='it takes too long in a simulator'"
// test: nodes=3 blackhole="skip='it takes too long in a simulator'"
#include <complex.h>
#include <string.h>

#include <mpi.h>

#include "check.h"

enum { WORDS = 3000, CREATE = 0, ALLOCATE, SHARED, DYNAMIC, FLAVOURS };
enum { FENCE = 0, GENERAL, LOCK, LOCK_ALL, EPOCHS };

static struct {
    MPI_Comm comm;
    MPI_Win win;
    long *memory;
    /* The displacement of the next rank's first word, and of each further one. */
    MPI_Aint first, step;
    int rank, size, next, previous, epoch;
    MPI_Group to, from;
} w;

static void open_window(int flavour) {
    MPI_Aint bytes = WORDS * sizeof(long);
    MPI_Group all;
    if (flavour == SHARED)
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &w.comm);
    else
        MPI_Comm_dup(MPI_COMM_WORLD, &w.comm);
    MPI_Comm_rank(w.comm, &w.rank);
    MPI_Comm_size(w.comm, &w.size);
    w.next = (w.rank + 1) % w.size;
    w.previous = (w.rank + w.size - 1) % w.size;
    /* Odd ranks count bytes, and even ones words. */
    int unit = w.rank % 2 ? 1 : sizeof(long);
    w.first = 0;
    w.step = w.next % 2 || flavour == DYNAMIC ? sizeof(long) : 1;
    if (flavour == ALLOCATE) {
        MPI_Win_allocate(bytes, unit, MPI_INFO_NULL, w.comm, &w.memory, &w.win);
    } else if (flavour == SHARED) {
        MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, w.comm, &w.memory, &w.win);
    } else if (flavour == CREATE) {
        MPI_Win_create(w.memory = malloc(bytes), bytes, unit, MPI_INFO_NULL, w.comm, &w.win);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, w.comm, &w.win);
        MPI_Win_attach(w.win, w.memory = malloc(bytes), bytes);
        MPI_Get_address(w.memory, &w.first);
        MPI_Sendrecv_replace(&w.first, 1, MPI_AINT, w.previous, 0, w.next, 0, w.comm,
                             MPI_STATUS_IGNORE);
    }
    MPI_Win_get_group(w.win, &all);
    MPI_Group_incl(all, 1, &w.next, &w.to);
    MPI_Group_incl(all, 1, &w.previous, &w.from);
    MPI_Group_free(&all);
}

static void close_window(int flavour) {
    MPI_Barrier(w.comm);
    if (flavour == DYNAMIC) MPI_Win_detach(w.win, w.memory);
    MPI_Comm_free(&w.comm);
    MPI_Win_free(&w.win);
    CHECK(w.win == MPI_WIN_NULL);
    if (flavour == CREATE || flavour == DYNAMIC) free(w.memory);
    MPI_Group_free(&w.to);
    MPI_Group_free(&w.from);
}

static MPI_Aint at(int word) { return w.first + word * w.step; }

static long initial(int rank, int word) { return 10000L * rank + word; }

static void begin(void) {
    for (int i = 0; i < WORDS; i++) w.memory[i] = initial(w.rank, i);
    MPI_Barrier(w.comm);
    if (w.epoch == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, w.win);
    if (w.epoch == GENERAL) MPI_Win_post(w.from, 0, w.win), MPI_Win_start(w.to, 0, w.win);
    if (w.epoch == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, w.next, 0, w.win);
    if (w.epoch == LOCK_ALL) MPI_Win_lock_all(0, w.win);
}

static void end(void) {
    if (w.epoch == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
    if (w.epoch == GENERAL) MPI_Win_complete(w.win);
    for (int done = w.epoch != GENERAL; !done;) MPI_Win_test(w.win, &done);
    if (w.epoch == LOCK) MPI_Win_unlock(w.next, w.win);
    if (w.epoch == LOCK_ALL) MPI_Win_unlock_all(w.win);
    MPI_Barrier(w.comm);
}

static MPI_Datatype strided(int count, int stride, MPI_Datatype element) {
    MPI_Datatype type;
    MPI_Type_vector(count, 1, stride, element, &type);
    MPI_Type_commit(&type);
    return type;
}

static long source[WORDS], result[WORDS];

/* The datatypes are freed while their operations may still be queued. */
static void layouts_differ_on_all_three_sides(void) {
    MPI_Datatype back = strided(500, -2, MPI_LONG), third = strided(500, 3, MPI_LONG);
    for (int i = 0; i < WORDS; i++) source[i] = -i, result[i] = 7;
    begin();
    MPI_Get_accumulate(source, 500, MPI_LONG, result, 1, third, w.next, at(998), 1, back, MPI_SUM,
                       w.win);
    MPI_Put(source, 1, third, w.next, at(1000), 600, MPI_LONG, w.win);
    MPI_Get(result + 2998, 1, back, w.next, at(1500), 1, third, w.win);
    MPI_Type_free(&back);
    MPI_Type_free(&third);
    end();
    for (int i = 0; i < WORDS; i++) {
        long own = initial(w.rank, i), fetched = 7;
        if (i < 1000 && i % 2 == 0) own -= (998 - i) / 2;
        if (i >= 1000 && i < 1500) own = -3 * (i - 1000);
        if (i < 1500 && i % 3 == 0) fetched = initial(w.next, 998 - i / 3 * 2);
        if (i >= 2000 && i % 2 == 0) fetched = initial(w.next, 1500 + (2998 - i) / 2 * 3);
        CHECK_EQ(w.memory[i], own);
        CHECK_EQ(result[i], fetched);
    }
}

static void single_elements_keep_their_order(void) {
    long five = 5, nine = 9, wrong = -1, right = initial(w.next, 1) + 10, old[5];
    begin();
    MPI_Accumulate(&five, 1, MPI_LONG, w.next, at(1), 1, MPI_LONG, MPI_SUM, w.win);
    MPI_Fetch_and_op(&five, &old[0], MPI_LONG, w.next, at(1), MPI_SUM, w.win);
    MPI_Compare_and_swap(&five, &wrong, &old[1], MPI_LONG, w.next, at(1), w.win);
    MPI_Compare_and_swap(&nine, &right, &old[2], MPI_LONG, w.next, at(1), w.win);
    MPI_Fetch_and_op(NULL, &old[3], MPI_LONG, w.next, at(1), MPI_NO_OP, w.win);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, &old[4], 1, MPI_LONG, w.next, at(2), 1, MPI_LONG,
                       MPI_NO_OP, w.win);
    MPI_Put(NULL, 0, MPI_LONG, w.next, at(0), 0, MPI_LONG, w.win);
    MPI_Put(&five, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, w.win);
    end();
    long expected[5] = {right - 5, right, right, 9, initial(w.next, 2)};
    for (int i = 0; i < 5; i++) CHECK_EQ(old[i], expected[i]);
    for (int i = 0; i < 3; i++) CHECK_EQ(w.memory[i], i == 1 ? 9 : initial(w.rank, i));
}

static void requests_complete_locally(void) {
    MPI_Request requests[3];
    for (int i = 0; i < WORDS; i++) source[i] = -i;
    begin();
    MPI_Rput(source, 1000, MPI_LONG, w.next, at(0), 1000, MPI_LONG, w.win, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    memset(source, 0, 1000 * sizeof *source);
    MPI_Rget(result, 1000, MPI_LONG, w.next, at(2000), 1000, MPI_LONG, w.win, &requests[0]);
    MPI_Raccumulate(source + 1000, 1000, MPI_LONG, w.next, at(1000), 1000, MPI_LONG, MPI_MIN, w.win,
                    &requests[1]);
    MPI_Rget_accumulate(NULL, 0, MPI_LONG, result + 1000, 1000, MPI_LONG, w.next, at(1000), 1000,
                        MPI_LONG, MPI_NO_OP, w.win, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2000; i++) CHECK_EQ(result[i], i < 1000 ? initial(w.next, 2000 + i) : -i);
    end();
    for (int i = 0; i < 2000; i++) CHECK_EQ(w.memory[i], -i);
}

static void wide_and_padded_types_accumulate(void) {
    struct cell {
        long double real;
        double complex product;
        struct { short value; int index; } least[2];
    } *own, mine = {w.rank + 0.5L, 2 * I, {{(short)(5 - w.rank), w.rank}, {1, w.rank}}};
    MPI_Win win;
    MPI_Win_allocate(sizeof *own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    *own = (struct cell){0, 1, {{99, 99}, {99, 99}}};
    MPI_Win_fence(0, win);
    MPI_Accumulate(&mine.real, 1, MPI_LONG_DOUBLE, 0, 0, 1, MPI_LONG_DOUBLE, MPI_SUM, win);
    MPI_Accumulate(&mine.product, 1, MPI_C_DOUBLE_COMPLEX, 0, (char *)&own->product - (char *)own,
                   1, MPI_C_DOUBLE_COMPLEX, MPI_PROD, win);
    MPI_Accumulate(mine.least, 2, MPI_SHORT_INT, 0, (char *)own->least - (char *)own, 2,
                   MPI_SHORT_INT, MPI_MINLOC, win);
    MPI_Win_fence(0, win);
    if (w.rank == 0) {
        CHECK(own->real == w.size * w.size / 2.0L && own->product == (w.size == 1 ? 2 : -8) * I);
        CHECK(own->least[0].value == 6 - w.size && own->least[0].index == w.size - 1);
        CHECK(own->least[1].value == 1 && own->least[1].index == 0);
    }
    MPI_Win_free(&win);
}

static void many_short_lived_datatypes_are_let_go(void) {
    for (int i = 0; i < WORDS; i++) source[i] = -i;
    begin();
    for (int i = 0; i < 300; i++) {
        MPI_Datatype type = strided(10, 300, MPI_LONG);
        MPI_Put(source + i, 1, type, w.next, at(i), 1, type, w.win);
        MPI_Type_free(&type);
    }
    end();
    for (int i = 0; i < WORDS; i++) CHECK_EQ(w.memory[i], -i);
}

static void shared_memory_is_one_block_in_rank_order(void) {
    long *base;
    MPI_Aint bytes;
    int unit;
    MPI_Win_shared_query(w.win, w.next, &bytes, &unit, &base);
    CHECK(bytes == WORDS * sizeof(long) && unit == (w.next % 2 ? 1 : (int)sizeof(long)));
    CHECK(base == w.memory + (w.next - w.rank) * WORDS);
    begin();
    CHECK_EQ(base[5], initial(w.next, 5));
    end();
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int flavour = 0; flavour < FLAVOURS; flavour++) {
        open_window(flavour);
        for (w.epoch = 0; w.epoch < EPOCHS; w.epoch++) {
            layouts_differ_on_all_three_sides();
            single_elements_keep_their_order();
        }
        w.epoch = LOCK_ALL;
        requests_complete_locally();
        many_short_lived_datatypes_are_let_go();
        if (flavour == SHARED) shared_memory_is_one_block_in_rank_order();
        close_window(flavour);
    }
    wide_and_padded_types_accumulate();
    return MPI_Finalize();
}
