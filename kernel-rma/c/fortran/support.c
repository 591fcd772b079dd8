/* Converting Fortran's arguments. */
#include "support.h"

#include <stdio.h>
#include <string.h>

/* The common blocks of special.inc, aligned as strictly as any compiler aligns one. */
#define COMMON(name, words) MPI_Fint name##_[words] __attribute__((aligned(64)))
COMMON(mpif_bottom, 1);
COMMON(mpif_in_place, 1);
COMMON(mpif_automatic, 1);
COMMON(mpif_status, MPI_F_STATUS_SIZE);
COMMON(mpif_statuses, MPI_F_STATUS_SIZE);
COMMON(mpif_unweighted, 1);
COMMON(mpif_weights_empty, 1);

void *c_buffer(void *buffer) {
    if (buffer == mpif_bottom_) return MPI_BOTTOM;
    if (buffer == mpif_in_place_) return MPI_IN_PLACE;
    return buffer == mpif_automatic_ ? MPI_BUFFER_AUTOMATIC : buffer;
}

MPI_Status *c_status(MPI_Fint *status) {
    return status == mpif_status_ || status == mpif_statuses_ ? MPI_STATUS_IGNORE : (MPI_Status *)status;
}

int *c_weights(MPI_Fint *weights) {
    if (weights == mpif_unweighted_) return MPI_UNWEIGHTED;
    return weights == mpif_weights_empty_ ? MPI_WEIGHTS_EMPTY : weights;
}

void *room_for(int count, size_t size) {
    void *room = malloc(count > 0 ? (size_t)count * size : 1);
    if (!room) {
        fputs("MPI's Fortran bindings: malloc has too little memory left\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return room;
}

char *c_string(const char *text, size_t length, int strip) {
    while (length > 0 && text[length - 1] == ' ') length--;
    while (strip && length > 0 && *text == ' ') text++, length--;
    char *string = memcpy(room_for(1, length + 1), text, length);
    string[length] = 0;
    return string;
}

void set_string(char *text, size_t length, const char *value) {
    size_t used = strnlen(value, length);
    memcpy(text, value, used);
    memset(text + used, ' ', length - used);
}

int peers(MPI_Fint comm) {
    int is_inter = 0, size = 0;
    PMPI_Comm_test_inter(PMPI_Comm_fromint(comm), &is_inter);
    (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(PMPI_Comm_fromint(comm), &size);
    return size;
}

int neighbours(MPI_Fint integer, int incoming) {
    MPI_Comm comm = PMPI_Comm_fromint(integer);
    int kind = MPI_UNDEFINED, rank, weighted, in = 0, out = 0;
    PMPI_Topo_test(comm, &kind);
    if (kind == MPI_CART) {
        PMPI_Cartdim_get(comm, &in);
        return 2 * in;
    }
    if (kind == MPI_GRAPH) {
        PMPI_Comm_rank(comm, &rank);
        PMPI_Graph_neighbors_count(comm, rank, &in);
        return in;
    }
    if (kind == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    return incoming ? in : out;
}

void shift_indices(MPI_Fint *indices, int count) {
    for (int at = 0; at < count; at++)
        if (indices[at] >= 0) indices[at]++;
}
