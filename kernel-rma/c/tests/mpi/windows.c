/* What a window has beside its memory, and the class of each mistake. None changes a byte. */
// test: nodes=2 blackhole="skip='it needs more memory than a tile has'"
// test: nodes=2 args=fatal status=1 prints="MPI_Win_unlock" prints="MPI_ERR_RMA_SYNC" blackhole="skip='it needs more memory than a tile has'"
#include <string.h>

#include <mpi.h>

#include "check.h"

static int rank, peer, heard, deleted;

static int class_of(int code) {
    int class;
    MPI_Error_class(code, &class);
    return class;
}

#define REFUSED(call, class) CHECK_EQ(class_of(call), class)

static void hear(MPI_Win *win, int *code, ...) { heard = *win != MPI_WIN_NULL ? *code : -1; }

static int delete(MPI_Win win, int key, void *value, void *state) {
    (void)win, (void)key, (void)state;
    deleted += *(int *)value;
    return MPI_SUCCESS;
}

static void *attribute(MPI_Win win, int key) {
    void *value;
    int found;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found);
    return value;
}

static void a_window_describes_itself(void) {
    char text[MPI_MAX_OBJECT_NAME];
    int *base, key, three = 3, len = sizeof text, found;
    MPI_Info info;
    MPI_Win win;
    MPI_Errhandler handler;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "4096");
    MPI_Win_allocate(40 * rank + 4, 4, info, MPI_COMM_WORLD, &base, &win);
    MPI_Info_free(&info);
    CHECK(attribute(win, MPI_WIN_BASE) == base && (size_t)base % 4096 == 0);
    CHECK_EQ(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE), 40 * rank + 4);
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_DISP_UNIT), 4);
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR), MPI_WIN_FLAVOR_ALLOCATE);
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, "accumulate_ordering", &len, text, &found);
    CHECK(found && !strcmp(text, "none"));
    MPI_Info_free(&info);
    MPI_Win_set_name(win, "halo");
    MPI_Win_get_name(win, text, &len);
    CHECK(len == 4 && !strcmp(text, "halo"));
    MPI_Win_get_name(MPI_WIN_NULL, text, &len);
    CHECK(!strcmp(text, "MPI_WIN_NULL"));

    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete, &key, NULL);
    MPI_Win_set_attr(win, key, &three);
    CHECK(attribute(win, key) == &three);
    MPI_Win_free_keyval(&key);
    MPI_Win_create_errhandler(hear, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_lock_all(0, win);
    MPI_Win_free(&win);
    CHECK(class_of(heard) == MPI_ERR_RMA_SYNC && deleted == 0);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK_EQ(deleted, 3);
}

static void one_ranks_bad_argument_fails_the_creation_on_all(void) {
    int word, *base;
    MPI_Win win;
    MPI_Comm all = MPI_COMM_WORLD;
    REFUSED(MPI_Win_create(&word, rank ? -1 : 4, 1, MPI_INFO_NULL, all, &win),
            rank ? MPI_ERR_SIZE : MPI_ERR_ARG);
    REFUSED(MPI_Win_create(&word, 4, 0, MPI_INFO_NULL, all, &win), MPI_ERR_DISP);
    REFUSED(MPI_Win_create(NULL, 4, 1, MPI_INFO_NULL, all, &win), MPI_ERR_BASE);
    REFUSED(MPI_Win_create(&word, 4, 1, MPI_INFO_NULL, MPI_COMM_NULL, &win), MPI_ERR_COMM);
    MPI_Aint huge = (MPI_Aint)((size_t)-1 / 4);
    REFUSED(MPI_Win_allocate(rank ? huge : 4, 1, MPI_INFO_NULL, all, &base, &win), MPI_ERR_NO_MEM);
}

static void bad_operations_change_nothing(int allocated) {
    int own[4], *memory = own, data[8] = {1, 1, 1, 1, 1, 1, 1, 1}, old;
    MPI_Win win;
    MPI_Datatype loose;
    if (allocated)
        MPI_Win_allocate(sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    else
        MPI_Win_create(own, sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    memset(memory, 0, sizeof own);
    MPI_Type_contiguous(1, MPI_INT, &loose);
    REFUSED(MPI_Put(data, 1, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_lock(0, peer, 0, win), MPI_ERR_LOCKTYPE);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win), MPI_ERR_RANK);
    REFUSED(MPI_Win_fence(MPI_MODE_NOCHECK, win), MPI_ERR_ASSERT);
    REFUSED(MPI_Win_attach(win, data, 4), MPI_ERR_RMA_FLAVOR);
    MPI_Win_fence(0, win);
    REFUSED(MPI_Put(data, 5, MPI_INT, peer, 0, 5, MPI_INT, win), MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Get(data, 1, MPI_INT, peer, 4, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Put(data, 1, MPI_INT, peer, -1, 1, MPI_INT, win), MPI_ERR_DISP);
    REFUSED(MPI_Put(data, -1, MPI_INT, peer, 0, -1, MPI_INT, win), MPI_ERR_COUNT);
    REFUSED(MPI_Put(data, 2, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    REFUSED(MPI_Put(NULL, 1, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_BUFFER);
    REFUSED(MPI_Put(data, 1, MPI_INT, 2, 0, 1, MPI_INT, win), MPI_ERR_RANK);
    REFUSED(MPI_Put(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, 1, MPI_INT, win), MPI_ERR_RANK);
    REFUSED(MPI_Put(data, 1, loose, peer, 0, 1, MPI_INT, win), MPI_ERR_TYPE);
    REFUSED(MPI_Put(data, 1, MPI_INT, peer, 0, 1, MPI_INT, (MPI_Win)loose), MPI_ERR_WIN);
    REFUSED(MPI_Accumulate(data, 1, MPI_INT, peer, 0, 1, MPI_FLOAT, MPI_SUM, win), MPI_ERR_TYPE);
    REFUSED(MPI_Accumulate(data, 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
    REFUSED(MPI_Fetch_and_op(data, &old, MPI_FLOAT, peer, 0, MPI_BXOR, win), MPI_ERR_OP);
    REFUSED(MPI_Compare_and_swap(data, data, &old, MPI_FLOAT, peer, 0, win), MPI_ERR_TYPE);
    REFUSED(MPI_Compare_and_swap(data, NULL, &old, MPI_INT, peer, 0, win), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Put(data, 1, MPI_INT, peer, 3, 1, MPI_INT, win), MPI_SUCCESS);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    for (int i = 0; i < 4; i++) CHECK_EQ(memory[i], i == 3);
    MPI_Win stale = win;
    MPI_Win_free(&win);
    REFUSED(MPI_Win_fence(0, stale), MPI_ERR_WIN);
    REFUSED(MPI_Win_free(&win), MPI_ERR_WIN);
    MPI_Type_free(&loose);
}

static void detached_memory_is_out_of_range(void) {
    static int words[4];
    MPI_Aint there;
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_attach(win, words, sizeof words);
    REFUSED(MPI_Win_attach(win, words + 1, 4), MPI_ERR_RMA_ATTACH);
    REFUSED(MPI_Win_detach(win, words + 1), MPI_ERR_BASE);
    MPI_Win_detach(win, words);
    MPI_Get_address(words, &there);
    MPI_Sendrecv_replace(&there, 1, MPI_AINT, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock_all(0, win);
    REFUSED(MPI_Put(&peer, 1, MPI_INT, peer, there, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK_EQ(words[0], 0);
}

static void a_row_may_cross_neighbouring_ranges_but_no_gap(void) {
    static int words[12];
    int ones[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1}, old[6];
    MPI_Aint there;
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    for (int first = 0; first < 12; first += 2)
        if (first != 8) MPI_Win_attach(win, words + first, 2 * sizeof(int));
    MPI_Get_address(words + 1, &there);
    MPI_Sendrecv_replace(&there, 1, MPI_AINT, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, win);
    REFUSED(MPI_Put(ones, 9, MPI_INT, peer, there, 9, MPI_INT, win), MPI_ERR_RMA_RANGE);
    MPI_Accumulate(ones, 4, MPI_INT, peer, there, 4, MPI_INT, MPI_SUM, win);
    MPI_Get_accumulate(ones, 6, MPI_INT, old, 6, MPI_INT, peer, there, 6, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 6; i++) CHECK_EQ(old[i], i < 4);
    for (int i = 0; i < 12; i++) CHECK_EQ(words[i], (i >= 1 && i < 5) + (i >= 1 && i < 7));
    MPI_Win_free(&win);
}

static void an_empty_part_of_scattered_shared_memory_has_no_address(void) {
    int *base, unit;
    MPI_Aint bytes;
    MPI_Info info;
    MPI_Win win;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(0, 4, info, MPI_COMM_SELF, &base, &win);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &base);
    CHECK(base == NULL && bytes == 0 && unit == 4);
    MPI_Info_free(&info);
    MPI_Win_free(&win);
}

static void five_hundred_windows_live_at_once(void) {
    static int cells[500];
    static MPI_Win wins[500];
    for (int i = 0; i < 500; i++)
        CHECK_EQ(MPI_Win_create(&cells[i], 4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &wins[i]), 0);
    MPI_Win_fence(0, wins[499]);
    MPI_Put(&(int){7 + rank}, 1, MPI_INT, peer, 0, 1, MPI_INT, wins[499]);
    MPI_Win_fence(0, wins[499]);
    CHECK(cells[499] == 7 + peer && cells[498] == 0);
    for (int i = 0; i < 500; i++) MPI_Win_free(&wins[i]);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    peer = 1 - rank;
    if (argc > 1) {
        /* A window does not inherit its communicator's handler. */
        MPI_Win win;
        MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        MPI_Win_unlock(peer, win);
        return CHECK_FAILED;
    }
    a_window_describes_itself();
    one_ranks_bad_argument_fails_the_creation_on_all();
    bad_operations_change_nothing(0);
    bad_operations_change_nothing(1);
    detached_memory_is_out_of_range();
    a_row_may_cross_neighbouring_ranges_but_no_gap();
    an_empty_part_of_scattered_shared_memory_has_no_address();
    five_hundred_windows_live_at_once();
    /* A window that is never freed does not keep the job from ending. */
    int *base;
    MPI_Win left;
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &left);
    return MPI_Finalize();
}
