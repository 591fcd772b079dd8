/* Collectives on geometries with one member on a node and with two, against plain loops.
 *
 * test: nodes=3,1 blackhole="skip='it takes too long in a simulator'"
 */
#include "common.h"

enum { MOST = 8, COUNT = 300, ROOM = 2 * MOST * COUNT };
#define UNTOUCHED 0x55555555u

static pami_geometry_t geometry;
static pami_endpoint_t members[MOST];
static size_t size, root;
/* For each context. With gaps, only every second word is data. */
static uint32_t input[2][ROOM], output[2][ROOM];
static size_t gaps;
static pami_type_t word;
static atomic_int done;

static uint32_t value(size_t rank, size_t i) { return (uint32_t)(rank * 100003 + i * 7 + 1); }

/* Words are affine maps on 16 bits, which compose in one order only. */
static uint32_t compose(uint32_t first, uint32_t second) {
    return (first >> 16) * (second >> 16) << 16 |
           (((first & 0xffff) * (second >> 16) + second) & 0xffff);
}

static void compose_all(void *target, void *source, size_t bytes, void *cookie) {
    uint32_t *right = target, *left = source;
    CHECK(cookie == &root && bytes % 4 == 0);
    for (size_t i = 0; i < bytes / 4; i++) right[i] = compose(left[i], right[i]);
}

static uint32_t folded(size_t ranks, size_t i) {
    uint32_t result = value(0, i);
    for (size_t rank = 1; rank < ranks; rank++) result = compose(result, value(rank, i));
    return result;
}

/* Uneven blocks: member r has r + 1 words, and the last member's block comes first. */
static size_t counts[MOST], places[MOST];
static int narrow_counts[MOST], narrow_places[MOST];

static pami_collective_t command(pami_xfer_type_t kind, size_t rank, char *in, char *out) {
    pami_collective_t c = {0};
    pami_endpoint_t r = members[root];
    pami_type_t t = word;
    size_t n = COUNT;
    switch (kind) {
    case PAMI_XFER_BROADCAST:
        c.xfer_broadcast = (pami_broadcast_t){r, rank == root ? in : out, t, n};
        break;
    case PAMI_XFER_REDUCE:
        c.xfer_reduce = (pami_reduce_t){r, in, t, n, out, t, n, compose_all, &root, 0};
        break;
    case PAMI_XFER_ALLREDUCE:
        c.xfer_allreduce = (pami_allreduce_t){in, t, n, out, t, n, compose_all, &root, 0};
        break;
    case PAMI_XFER_SCAN:
        c.xfer_scan = (pami_scan_t){in, t, n, out, t, n, compose_all, &root, (int)gaps};
        break;
    case PAMI_XFER_REDUCE_SCATTER:
        c.xfer_reduce_scatter =
            (pami_reduce_scatter_t){in, t, n, out, t, counts, compose_all, &root, 0};
        break;
    case PAMI_XFER_GATHER: c.xfer_gather = (pami_gather_t){r, in, t, n, out, t, n}; break;
    case PAMI_XFER_ALLGATHERV:
        c.xfer_allgatherv = (pami_allgatherv_t){in, t, rank + 1, out, t, counts, places};
        break;
    case PAMI_XFER_SCATTERV_INT:
        c.xfer_scatterv_int =
            (pami_scatterv_int_t){r, in, t, narrow_counts, narrow_places, out, t, (int)rank + 1};
        break;
    default: c.xfer_alltoall = (pami_alltoall_t){in, t, n, out, t, n};
    }
    return c;
}

static uint32_t expected(pami_xfer_type_t kind, size_t rank, size_t i) {
    size_t block = i / COUNT, owner = size - 1 - i / MOST;
    switch (kind) {
    case PAMI_XFER_BROADCAST: return rank != root && block == 0 ? value(root, i) : UNTOUCHED;
    case PAMI_XFER_REDUCE: return rank == root && block == 0 ? folded(size, i) : UNTOUCHED;
    case PAMI_XFER_ALLREDUCE: return block == 0 ? folded(size, i) : UNTOUCHED;
    case PAMI_XFER_SCAN: return rank >= gaps && block == 0 ? folded(rank + 1 - gaps, i) : UNTOUCHED;
    case PAMI_XFER_REDUCE_SCATTER:
        return i <= rank ? folded(size, rank * (rank + 1) / 2 + i) : UNTOUCHED;
    case PAMI_XFER_GATHER:
        return rank == root && block < size ? value(block, i % COUNT) : UNTOUCHED;
    case PAMI_XFER_ALLGATHERV:
        return owner < size && i % MOST <= owner ? value(owner, i % MOST) : UNTOUCHED;
    case PAMI_XFER_SCATTERV_INT: return i <= rank ? value(root, places[rank] + i) : UNTOUCHED;
    default: return block < size ? value(block, rank * COUNT + i % COUNT) : UNTOUCHED;
    }
}

/* The rank of a context of this task, or the size. */
static size_t rank_of(size_t offset) {
    size_t rank = 0;
    while (rank < size && members[rank] != at(me, offset)) rank++;
    return rank;
}

static int fill(void) {
    int local = 0;
    for (size_t offset = 0; offset < 2; offset++) {
        for (size_t i = 0; i < ROOM; i++)
            input[offset][i] = value(rank_of(offset), i >> gaps), output[offset][i] = UNTOUCHED;
        local += rank_of(offset) < size;
    }
    return local;
}

static void compare(pami_xfer_type_t kind) {
    for (size_t offset = 0, rank; offset < 2; offset++)
        if ((rank = rank_of(offset)) < size)
            for (size_t i = 0; i < ROOM; i++)
                CHECK_EQ(output[offset][i], i & gaps ? UNTOUCHED : expected(kind, rank, i >> gaps));
}

static void run(pami_xfer_type_t kind) {
    int local = fill();
    for (size_t offset = 0, rank; offset < 2; offset++) {
        if ((rank = rank_of(offset)) == size) continue;
        pami_collective_t c = command(kind, rank, (char *)input[offset], (char *)output[offset]);
        OK(PAMI_Collective(contexts[offset],
                           &(pami_xfer_t){count, &done, algorithm(geometry, kind), {0}, c}));
    }
    await(&done, local);
    compare(kind);
}

static void on_broadcast(pami_context_t context, void *buffers, const void *header,
                         size_t header_size, const void *data, size_t bytes, pami_endpoint_t origin,
                         pami_geometry_t on, pami_recv_t *recv) {
    CHECK(header_size == 1000 && memcmp(header, "header", 7) == 0 && data == NULL);
    CHECK(bytes == 4 * COUNT && origin == members[root] && on == geometry);
    uint32_t *buffer = (uint32_t *)buffers + ROOM * (context == contexts[1]);
    *recv = (pami_recv_t){&done, count, buffer, word, 0, PAMI_DATA_COPY, NULL};
}

static void on_gather(pami_context_t context, void *cookie, const void *header, size_t header_size,
                      size_t bytes, pami_endpoint_t origin, pami_geometry_t on, pami_recv_t *send) {
    on_broadcast(context, cookie, header, header_size, NULL, bytes, origin, on, send);
}

static void on_reduce(pami_context_t context, void *cookie, const void *header, size_t header_size,
                      size_t bytes, pami_endpoint_t origin, pami_geometry_t on,
                      pami_data_function *op, pami_recv_t *send) {
    on_gather(context, cookie, header, header_size, bytes, origin, on, send);
    *op = compose_all;
}

/* Its result is that of the collective that it is like. */
static void run_from_root(pami_xfer_type_t kind, pami_dispatch_callback_function handler,
                          pami_xfer_type_t like) {
    static char headers[MOST][1000] = {"header", "header", "header", "header",
                                       "header", "header", "header", "header"};
    int local = fill(), sends = kind == PAMI_XFER_AMBROADCAST;
    pami_xfer_t xfer = {count, &done, algorithm(geometry, kind), {0}, {.xfer_barrier = {0}}};
    for (size_t offset = 0; offset < 2; offset++)
        OK(PAMI_AMCollective_dispatch_set(contexts[offset], xfer.algorithm, 9, handler,
                                          sends ? output : input, xfer.options));
    barrier();
    for (size_t offset = 0; offset < 2; offset++) {
        /* The commands start alike. */
        xfer.cmd.xfer_amreduce = (pami_amreduce_t){
            9, headers, 1000, sends ? input[offset] : output[offset], word, COUNT, &root, 0};
        if (rank_of(offset) == root) OK(PAMI_Collective(contexts[offset], &xfer));
    }
    await(&done, local);
    compare(like);
}

int main(void) {
    pami_xfer_type_t kinds[] = {PAMI_XFER_BROADCAST,  PAMI_XFER_REDUCE,         PAMI_XFER_ALLREDUCE,
                                PAMI_XFER_SCAN,       PAMI_XFER_REDUCE_SCATTER, PAMI_XFER_GATHER,
                                PAMI_XFER_ALLGATHERV, PAMI_XFER_SCATTERV_INT,   PAMI_XFER_ALLTOALL};
    start();
    for (size_t each = 1; each <= 2; each++) {
        /* The tasks in reverse, at context 1 and then at context 0. */
        size = each * tasks, root = size / 2;
        for (size_t rank = 0; rank < size; rank++) {
            members[rank] = at(tasks - 1 - rank % tasks, rank < tasks);
            narrow_counts[rank] = (int)(counts[rank] = rank + 1);
            narrow_places[rank] = (int)(places[rank] = (size - 1 - rank) * MOST);
        }
        OK(PAMI_Geometry_create_endpointlist(client, NULL, 0, &geometry, 5, members, size,
                                             contexts[0], count, &done));
        await(&done, 1);
        for (gaps = 0; gaps < 2; gaps++) {
            word = gaps ? strided(4, 8, 4) : PAMI_TYPE_UNSIGNED_INT;
            for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) run(kinds[i]);
            typedef pami_dispatch_callback_function handler;
            run_from_root(PAMI_XFER_AMBROADCAST, (handler){.ambroadcast = on_broadcast},
                          PAMI_XFER_BROADCAST);
            run_from_root(PAMI_XFER_AMGATHER, (handler){.amgather = on_gather}, PAMI_XFER_GATHER);
            run_from_root(PAMI_XFER_AMREDUCE, (handler){.amreduce = on_reduce}, PAMI_XFER_REDUCE);
        }
        OK(PAMI_Geometry_destroy(client, &geometry, contexts[0], count, &done));
        await(&done, 1);
    }

    /* A task that a range leaves out takes part through the parent, and gets no geometry. */
    pami_geometry_range_t first = {0, 0};
    OK(PAMI_Geometry_create_taskrange(client, 0, NULL, 0, &geometry, world, 5, &first, 1,
                                      contexts[0], count, &done));
    await(&done, 1);
    CHECK((geometry != PAMI_GEOMETRY_NULL) == (me == 0));

    long double sum = me + 0.25L;
    pami_type_t type = PAMI_TYPE_LONG_DOUBLE;
    pami_allreduce_t in_place = {(char *)&sum,  type, 1, (char *)&sum, type, 1,
                                 PAMI_DATA_SUM, NULL, 1};
    collective(PAMI_XFER_ALLREDUCE, (pami_collective_t){.xfer_allreduce = in_place});
    CHECK(sum == tasks * (tasks - 1) / 2 + tasks * 0.25L);
    finish();
}
