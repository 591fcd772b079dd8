/* A program with its own malloc, whose loads and stores are checked like any others. */
#include <mpi.h>
#include <stdint.h>
#include <string.h>

#include "check.h"

static _Alignas(16) char pool[64 << 20];
static size_t taken;
static __thread volatile int depth;

/* A block follows its size. */
void *aligned_alloc(size_t align, size_t size) {
    CHECK_EQ(depth++, 0);
    size_t room = size + align + 16, first = __atomic_fetch_add(&taken, room, __ATOMIC_RELAXED);
    CHECK(first + room <= sizeof pool);
    size_t *block = (size_t *)(((uintptr_t)pool + first + 16 + align - 1) & -align);
    block[-1] = size;
    depth--;
    return block;
}

void *malloc(size_t size) { return aligned_alloc(16, size); }

void *calloc(size_t count, size_t size) { return aligned_alloc(16, count * size); }

int posix_memalign(void **block, size_t align, size_t size) {
    *block = aligned_alloc(align, size);
    return 0;
}

void *realloc(void *old, size_t size) {
    size_t had = old ? ((size_t *)old)[-1] : 0;
    void *block = aligned_alloc(16, size);
    return had ? memcpy(block, old, had < size ? had : size) : block;
}

void free(void *block) { (void)block; }

/* What a call of free from another file becomes. */
void __wrap_free(void *block);

int main(void) {
    int rank, *before = malloc(1), *word = malloc(sizeof *word);
    MPI_Win win;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create(word, sizeof *word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&rank, 1, MPI_INT, !rank, 0, 1, MPI_INT, win);
    __wrap_free(before);
    MPI_Win_fence(0, win);
    CHECK_EQ(*word, !rank);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
