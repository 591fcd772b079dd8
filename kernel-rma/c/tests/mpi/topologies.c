/* Graph topologies, and neighbourhood collectives on each kind of topology. */
// test: nodes=4,1,2
#include "common.h"

enum { MOST = 8 };

/* Every form of all-to-all and all-gather. `from` are the sources, and `slot` says which of its
 * blocks each has meant for this rank. */
static void exchange(MPI_Comm comm, int in, int out, const int from[], const int slot[]) {
    int sent[MOST], got[5][2 * MOST], ones[MOST], up[MOST], down[MOST];
    MPI_Aint bytes_up[MOST], bytes_down[MOST];
    MPI_Datatype ints[MOST], spaced = every_other_int();
    MPI_Request requests[2];
    EACH(i, MOST) {
        sent[i] = 100 * rank + i, ones[i] = 1, ints[i] = MPI_INT;
        up[i] = i, down[i] = MOST - 1 - i;
        bytes_up[i] = up[i] * (MPI_Aint)sizeof(int), bytes_down[i] = down[i] * (MPI_Aint)sizeof(int);
    }
    CHECK(in <= MOST && out <= MOST);
    memset(got, -1, sizeof got);
    MPI_Ineighbor_alltoall(sent, 1, MPI_INT, got[0], 1, spaced, comm, &requests[0]);
    MPI_Ineighbor_allgather(&rank, 1, MPI_INT, got[1], 1, MPI_INT, comm, &requests[1]);
    MPI_Neighbor_alltoallv(sent, ones, up, MPI_INT, got[2], ones, down, MPI_INT, comm);
    MPI_Neighbor_alltoallw(sent, ones, bytes_up, ints, got[3], ones, bytes_down, ints, comm);
    MPI_Neighbor_allgatherv(&rank, 1, MPI_INT, got[4], ones, down, MPI_INT, comm);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EACH(i, MOST) {
        int source = i < in && from[i] != MPI_PROC_NULL ? from[i] : -1;
        int block = source < 0 ? -1 : 100 * source + slot[i];
        CHECK_EQ(got[0][2 * i], block);
        CHECK_EQ(got[0][2 * i + 1], -1);
        CHECK_EQ(got[1][i], source);
        CHECK_EQ(got[2][down[i]], block);
        CHECK_EQ(got[3][down[i]], block);
        CHECK_EQ(got[4][down[i]], source);
    }
    MPI_Type_free(&spaced);
}

static int kind_of(MPI_Comm comm) {
    int kind;
    MPI_Topo_test(comm, &kind);
    return kind;
}

/* On one or two ranks, both neighbours in the ring are the same rank. */
static void grid(int before, int after) {
    MPI_Comm comm;
    MPI_Cart_create(WORLD, 2, (int[]){size, 1}, (int[]){1, 0}, 0, &comm);
    exchange(comm, 4, 4, (int[]){before, after, MPI_PROC_NULL, MPI_PROC_NULL}, (int[]){1, 0, 3, 2});
    MPI_Comm_free(&comm);
    MPI_Cart_create(WORLD, 2, (int[]){2, 0}, (int[]){0, 0}, 0, &comm);
    MPI_Cart_map(WORLD, 2, (int[]){2, 0}, (int[]){0, 0}, &before);
    CHECK(comm == MPI_COMM_NULL && before == MPI_UNDEFINED);
}

/* A star around rank 0, which has an edge to itself too. */
static void graph(void) {
    int index[MOST], edges[2 * MOST] = {0}, all[MOST], nodes, count, got[2 * MOST];
    MPI_Comm comm, copy;
    EACH(i, size) index[i] = size + i, edges[i] = all[i] = i;
    MPI_Graph_create(WORLD, size, index, edges, 1, &comm);
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&comm);
    CHECK_EQ(kind_of(copy), MPI_GRAPH);
    MPI_Graphdims_get(copy, &nodes, &count);
    CHECK(nodes == size && count == 2 * size - 1);
    MPI_Graph_neighbors_count(copy, 0, &count);
    MPI_Graph_neighbors(copy, 0, MOST, got);
    CHECK(count == size && memcmp(got, all, (size_t)size * sizeof(int)) == 0);
    if (rank == 0) exchange(copy, size, size, all, (int[MOST]){0});
    else exchange(copy, 1, 1, all, &rank);
    MPI_Comm_free(&copy);
    MPI_Graph_create(WORLD, 1, (int[]){0}, edges, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank != 0);
}

/* A directed ring with two edges to the next rank: first from each rank, and then all from the last. */
static void distributed(int before, int after) {
    int in, out, weighted, ends[2][2], weights[2][2], sources[MOST], degrees[MOST], to[2 * MOST], costs[2 * MOST];
    MPI_Comm comm;
    MPI_Dist_graph_create_adjacent(WORLD, 2, (int[]){before, before}, MPI_UNWEIGHTED, 2, (int[]){after, after},
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    MPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    CHECK(kind_of(comm) == MPI_DIST_GRAPH && in == 2 && out == 2 && !weighted);
    exchange(comm, 2, 2, (int[]){before, before}, (int[]){0, 1});
    MPI_Comm_free(&comm);

    EACH(i, size) sources[i] = i, degrees[i] = 2;
    EACH(i, 2 * size) to[i] = (i / 2 + 1) % size, costs[i] = i;
    int gives = rank == size - 1;
    MPI_Dist_graph_create(WORLD, gives ? size : 0, sources, degrees, to, gives ? costs : MPI_WEIGHTS_EMPTY,
                          MPI_INFO_NULL, 0, &comm);
    MPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    CHECK(in == 2 && out == 2 && weighted);
    MPI_Dist_graph_neighbors(comm, 2, ends[0], weights[0], 2, ends[1], weights[1]);
    EACH(i, 2) {
        CHECK(ends[0][i] == before && weights[0][i] == 2 * before + i);
        CHECK(ends[1][i] == after && weights[1][i] == 2 * rank + i);
    }
    exchange(comm, 2, 2, ends[0], (int[]){0, 1});
    MPI_Comm_free(&comm);
}

int main(void) {
    start();
    CHECK(size <= MOST);
    int before = (rank + size - 1) % size, after = (rank + 1) % size;
    grid(before, after);
    graph();
    distributed(before, after);

    MPI_Comm comm;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_EQ(kind_of(WORLD), MPI_UNDEFINED);
    CHECK_EQ(MPI_Neighbor_allgather(&rank, 1, MPI_INT, &after, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
    CHECK_EQ(MPI_Graph_create(WORLD, 1, (int[]){1}, (int[]){1}, 0, &comm), MPI_ERR_TOPOLOGY);
    return MPI_Finalize();
}
