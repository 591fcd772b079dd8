/* What the MPI tests share. */
#ifndef COMMON_H
#define COMMON_H

#include <mpi.h>
#include <string.h>

#include "../check.h"

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define EACH(index, count) for (int index = 0; index < (count); index++)

static int rank, size;

/* Errors are fatal unless a test says otherwise, so a call that returns has succeeded. */
static inline void start(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

static inline MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

/* One int, then a gap of one. */
static inline MPI_Datatype every_other_int(void) {
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    return committed(type);
}

#endif
