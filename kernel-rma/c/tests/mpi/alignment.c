/* Allocated memory suits a long double, or has the alignment that was asked for, after odd sizes.
 * The argument says how many of the alignments to try. */
// test: nodes=3 args=5 cortex-m="args=4" blackhole="skip='it needs more memory than a tile has'"
#include <stdint.h>

#include "common.h"

enum kind { PLAIN, ALLOCATED, SCATTERED, CONTIGUOUS, KINDS };

static MPI_Comm node;

/* Every member can store to all of its own part, and finds the others' parts as they left them. */
static void check_parts(MPI_Win win, char *base, MPI_Aint bytes, enum kind kind) {
    int members, me, unit;
    char *part, *end = NULL;
    MPI_Aint length;
    MPI_Comm_size(node, &members);
    MPI_Comm_rank(node, &me);
    MPI_Win_fence(0, win);
    memset(base, 1 + me, bytes);
    MPI_Win_fence(0, win);
    EACH(member, members) {
        MPI_Win_shared_query(win, member, &length, &unit, &part);
        CHECK(member != me || (part == base && length == bytes));
        CHECK(kind == SCATTERED || member == 0 || part == end);
        EACH(i, length) CHECK_EQ(part[i], 1 + member);
        end = part + length;
    }
}

static void check(long wanted, enum kind kind) {
    MPI_Info info;
    MPI_Win win;
    MPI_Aint bytes = 17 + 8 * rank, length;
    char text[24], *base, *first;
    int unit;
    MPI_Info_create(&info);
    snprintf(text, sizeof text, "%ld", wanted);
    if (wanted) MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
    if (kind == SCATTERED) MPI_Info_set(info, "alloc_shared_noncontig", "true");
    if (kind == PLAIN) MPI_Alloc_mem(bytes, info, &base);
    if (kind == ALLOCATED) MPI_Win_allocate(bytes, 1, info, WORLD, &base, &win);
    if (kind >= SCATTERED) {
        MPI_Win_allocate_shared(bytes, 1, info, node, &base, &win);
        check_parts(win, base, bytes, kind);
    }
    first = base;
    if (kind == CONTIGUOUS) MPI_Win_shared_query(win, 0, &length, &unit, &first);
    CHECK_EQ((uintptr_t)first % (wanted ? (size_t)wanted : _Alignof(long double)), 0);
    if (kind == PLAIN) MPI_Free_mem(base);
    else MPI_Win_free(&win);
    MPI_Info_free(&info);
}

int main(int argc, char **argv) {
    static const long wanted[] = {0, 64, 4096, 65536, 2097152};
    CHECK(argc == 2 && atoi(argv[1]) <= LENGTH(wanted));
    start();
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    EACH(i, atoi(argv[1])) EACH(kind, KINDS) check(wanted[i], (enum kind)kind);
    MPI_Comm_free(&node);
    MPI_Finalize();
}
