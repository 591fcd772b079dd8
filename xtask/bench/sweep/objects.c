/* The cost of making an object, asking it one thing, and freeing it. */
#include "sweep.h"

static int bytes;

static void free_window(MPI_Win win, MPI_Aint expected) {
    MPI_Aint *size;
    int found;
    MPI_Win_get_attr(win, MPI_WIN_SIZE, &size, &found);
    require(found && *size == expected);
    MPI_Win_free(&win);
}

static void win_allocate(void) {
    MPI_Win win;
    void *memory;
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    free_window(win, bytes);
}

static void win_create(void) {
    MPI_Win win;
    MPI_Win_create(source + 8, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    free_window(win, bytes);
}

static void win_dynamic(void) {
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, source + 8, bytes);
    MPI_Win_detach(win, source + 8);
    free_window(win, 0);
}

static void alloc_mem(void) {
    volatile char *memory;
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
    memory[bytes - 1] = 7;
    require(memory[bytes - 1] == 7);
    MPI_Free_mem((void *)memory);
}

static void free_communicator(MPI_Comm comm, int expected) {
    int own;
    MPI_Comm_rank(comm, &own);
    require(own == expected);
    MPI_Comm_free(&comm);
}

static void comm_dup(void) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    free_communicator(comm, rank);
}

static void comm_split(void) {
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    free_communicator(comm, !rank);
}

static void commit_and_free(MPI_Datatype type) {
    int size;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &size);
    require(size == bytes);
    MPI_Type_free(&type);
}

static void type_vector(void) {
    MPI_Datatype type;
    MPI_Type_vector(bytes / 8, 1, 3, MPI_DOUBLE, &type);
    commit_and_free(type);
}

static void type_indexed(void) {
    MPI_Datatype type;
    MPI_Type_create_indexed_block(bytes / 8, 1, (const int *)source, MPI_DOUBLE, &type);
    commit_and_free(type);
}

void sweep_objects(void) {
    static const struct object {
        const char *name;
        void (*step)(void);
        enum driver driver;
    } sized[] = {
        {"win_allocate", win_allocate, BOTH}, {"win_create", win_create, BOTH},
        {"win_dynamic", win_dynamic, BOTH},   {"alloc_mem", alloc_mem, ORIGIN},
        {"type_vector", type_vector, ORIGIN}, {"type_indexed", type_indexed, ORIGIN},
    };
    static const int sizes[] = {800, 200000};
    for (int i = 0; i < sizes[1] / 8; i++) ((int *)source)[i] = 4 * i + i * 5 % 3;
    EACH(object, sized) EACH(size, sizes) {
        bytes = *size;
        if (row("object", bytes, "%s", object->name)) measure(object->driver, object->step);
    }
    if (row("object", 0, "comm_dup")) measure(BOTH, comm_dup);
    if (row("object", 0, "comm_split")) measure(BOTH, comm_split);
}
