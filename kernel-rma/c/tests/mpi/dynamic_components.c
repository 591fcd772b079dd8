/* One datatype may cover several attached ranges, in every operation. If any of its bytes is not
 * attached, none is changed. */
// test: nodes=2,1
#include "common.h"

enum { POOL = 32, PICKED = 8 };

/* The first two ranges adjoin. */
static const int firsts[] = {0, 4, 20}, each = 4;
static int peer;
static MPI_Win win;

static MPI_Aint peers_address(void *own) {
    MPI_Aint mine, theirs;
    MPI_Get_address(own, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, (rank + size - 1) % size, 0, &theirs, 1, MPI_AINT, peer, 0, WORLD, MPI_STATUS_IGNORE);
    return theirs;
}

static void settle(void) {
    CHECK_EQ(MPI_Win_flush(peer, win), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    MPI_Win_sync(win);
}

/* `type` at `at` picks `count` ints of the peer's pool. The local ones are every other int. */
static void every_operation(int *pool, MPI_Aint at, MPI_Datatype type, const int *picks, int count) {
    MPI_Datatype spaced = every_other_int();
    int sent[2 * PICKED], seen[2 * PICKED], before[POOL], after[POOL];
    EACH(i, 2 * PICKED) sent[i] = 1000 + i;
    EACH(i, POOL) before[i] = 100 + i;
    EACH(operation, 9) {
        MPI_Request request = MPI_REQUEST_NULL;
        int fetches = operation % 2 == 1 || operation == 8, code = -1;
        memcpy(pool, before, sizeof before), memcpy(after, before, sizeof before);
        memset(seen, 0, sizeof seen);
        MPI_Win_sync(win);
        MPI_Barrier(WORLD);
#define TARGET peer, at, 1, type
        switch (operation) {
        case 0: code = MPI_Put(sent, count, spaced, TARGET, win); break;
        case 1: code = MPI_Get(seen, count, spaced, TARGET, win); break;
        case 2: code = MPI_Accumulate(sent, count, spaced, TARGET, MPI_SUM, win); break;
        case 3: code = MPI_Get_accumulate(sent, count, spaced, seen, count, spaced, TARGET, MPI_SUM, win); break;
        case 4: code = MPI_Rput(sent, count, spaced, TARGET, win, &request); break;
        case 5: code = MPI_Rget(seen, count, spaced, TARGET, win, &request); break;
        case 6: code = MPI_Raccumulate(sent, count, spaced, TARGET, MPI_SUM, win, &request); break;
        case 7: code = MPI_Rget_accumulate(sent, count, spaced, seen, count, spaced, TARGET, MPI_SUM, win, &request); break;
        case 8: code = MPI_Get_accumulate(NULL, 0, MPI_INT, seen, count, spaced, TARGET, MPI_NO_OP, win); break;
        }
        CHECK_EQ(code != MPI_SUCCESS, picks == NULL);
        if (request != MPI_REQUEST_NULL) MPI_Wait(&request, MPI_STATUS_IGNORE);
        else CHECK_EQ(MPI_Win_flush_local(peer, win), MPI_SUCCESS);
        EACH(i, count) {
            CHECK(seen[2 * i] == (picks && fetches ? before[picks[i]] : 0) && seen[2 * i + 1] == 0);
            if (picks && operation % 4 == 0 && !fetches) after[picks[i]] = sent[2 * i];
            if (picks && operation % 4 >= 2) after[picks[i]] += sent[2 * i];
        }
        settle();
        EACH(i, POOL) CHECK_EQ(pool[i], after[i]);
    }
    MPI_Type_free(&spaced);
    MPI_Type_free(&type);
}

static void components(int *pool) {
    MPI_Datatype type;
    EACH(i, LENGTH(firsts)) CHECK_EQ(MPI_Win_attach(win, pool + firsts[i], each * sizeof(int)), MPI_SUCCESS);
    CHECK_EQ(MPI_Win_attach(win, pool + 2, 0), MPI_SUCCESS);
    MPI_Aint base = peers_address(pool);

    MPI_Type_create_indexed_block(3, 2, (int[]){21, 0, 3}, MPI_INT, &type);
    every_operation(pool, base, committed(type), (int[]){21, 22, 0, 1, 3, 4}, 6);
    MPI_Type_vector(4, 1, -2, MPI_INT, &type);
    every_operation(pool, base + 7 * sizeof(int), committed(type), (int[]){7, 5, 3, 1}, 4);
    MPI_Type_contiguous(8, MPI_INT, &type);
    every_operation(pool, base, committed(type), (int[]){0, 1, 2, 3, 4, 5, 6, 7}, 8);
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){base + 23 * sizeof(int), base}, MPI_INT, &type);
    every_operation(pool, (MPI_Aint)MPI_BOTTOM, committed(type), (int[]){23, 0}, 2);
    /* The last int lies past the second range. */
    MPI_Type_create_indexed_block(3, 2, (int[]){0, 20, 7}, MPI_INT, &type);
    every_operation(pool, base, committed(type), NULL, 6);

    MPI_Barrier(WORLD);
    CHECK_EQ(MPI_Win_detach(win, pool + 2), MPI_SUCCESS);
    EACH(i, LENGTH(firsts)) CHECK_EQ(MPI_Win_detach(win, pool + firsts[i]), MPI_SUCCESS);
}

/* Each range ends with its element's last member, so the padding after it is not attached. */
static void padded_elements(void) {
    static struct pair { double value; int index; } pairs[3], sent[3], old[3];
    MPI_Datatype type;
    EACH(i, 3) {
        pairs[i] = (struct pair){i, 7}, sent[i] = (struct pair){1, 3};
        CHECK_EQ(MPI_Win_attach(win, &pairs[i], sizeof(double) + sizeof(int)), MPI_SUCCESS);
    }
    MPI_Aint base = peers_address(pairs);
    MPI_Type_contiguous(3, MPI_DOUBLE_INT, &type);
    type = committed(type);
    CHECK_EQ(MPI_Get_accumulate(sent, 1, type, old, 1, type, peer, base, 1, type, MPI_MAXLOC, win), MPI_SUCCESS);
    settle();
    EACH(i, 3) CHECK(old[i].value == i && old[i].index == 7);
    EACH(i, 3) CHECK(pairs[i].value == (i < 2 ? 1 : 2) && pairs[i].index == (i < 2 ? 3 : 7));
    MPI_Type_free(&type);
}

int main(void) {
    static int private[POOL];
    int *mapped;
    start();
    peer = (rank + 1) % size;
    MPI_Alloc_mem(sizeof private, MPI_INFO_NULL, &mapped);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock_all(0, win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    components(private);
    components(mapped);
    padded_elements();
    MPI_Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Free_mem(mapped);
    MPI_Finalize();
    return 0;
}
