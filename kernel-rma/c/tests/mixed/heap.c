/* The heap on every target: many blocks among holes, memory that one interface frees and another
 * takes, and errors that name the size and the setting. The argument is the number of blocks. */
// test: nodes=2 args=20000 options="--memory 48M" one-host="it needs --memory" cortex-m="args=4000 options=''" blackhole="skip='it needs more memory than a tile has'"
#include <a1.h>
#include <armci.h>

#include "../mpi/common.h"

/* The largest block that there is room for, to within 64 KiB. */
static long largest_block(void) {
    long fits = 0;
    void *block;
    for (long step = 32L << 20; step >= 64 << 10; step /= 2)
        if (MPI_Alloc_mem(fits + step, MPI_INFO_NULL, &block) == MPI_SUCCESS) {
            MPI_Free_mem(block);
            fits += step;
        }
    return fits;
}

static void blocks_among_holes_keep_their_contents(int count) {
    int **blocks = malloc(count * sizeof *blocks);
    CHECK(blocks != NULL);
    EACH(round, 2) {
        /* The second round's blocks are too large for the holes that the first one leaves. */
        for (int i = 0; i < count; i += 1 + round) {
            if (round) MPI_Free_mem(blocks[i]);
            CHECK_EQ(MPI_Alloc_mem(100 + 60 * round, MPI_INFO_NULL, &blocks[i]), MPI_SUCCESS);
            EACH(word, 25) blocks[i][word] = i;
        }
    }
    EACH(i, count) {
        EACH(word, 25) CHECK_EQ(blocks[i][word], i);
        CHECK_EQ(MPI_Free_mem(blocks[i]), MPI_SUCCESS);
    }
    free(blocks);
}

static void each_interface_reuses_what_another_has_freed(long bytes) {
    void *parts[2], *pieces[16];
    EACH(i, 16) CHECK_EQ(A1_Alloc_segment(&pieces[i], bytes / 16), A1_SUCCESS);
    EACH(i, 16) CHECK_EQ(A1_Free_segment(pieces[i * 5 % 16]), A1_SUCCESS);
    CHECK_EQ(ARMCI_Malloc(parts, bytes), 0);
    ARMCI_Free(parts[rank]);
    CHECK_EQ(A1_Alloc_segment(pieces, bytes), A1_SUCCESS);
    CHECK_EQ(A1_Free_segment(pieces[0]), A1_SUCCESS);
}

static void check_message(int code) {
    char text[MPI_MAX_ERROR_STRING];
    int length, class;
    MPI_Error_class(code, &class);
    MPI_Error_string(code, text, &length);
    CHECK(class == MPI_ERR_NO_MEM && strstr(text, "123456789") && strstr(text, "--memory"));
}

int main(int argc, char **argv) {
    void *block;
    MPI_Win win;
    start();
    CHECK(argc == 2 && size == 2 && ARMCI_Init() == 0);
    CHECK_EQ(A1_Initialize(A1_THREAD_SINGLE), A1_SUCCESS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    long room = largest_block();
    CHECK(room >= 4 << 20);
    blocks_among_holes_keep_their_contents(atoi(argv[1]));
    each_interface_reuses_what_another_has_freed(room / 4 * 3);
    check_message(MPI_Alloc_mem(123456789, MPI_INFO_NULL, &block));
    check_message(MPI_Win_allocate(123456789, 1, MPI_INFO_NULL, WORLD, &block, &win));
    A1_Finalize();
    ARMCI_Finalize();
    MPI_Finalize();
}
