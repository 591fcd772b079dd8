/* Who moves a long PAMI message, as its hints say. MPI gives memory that peers can map.
 *
 * test: nodes=2 blackhole="skip='it needs more memory than a tile has'"
 */
#include <mpi.h>
#include <pami.h>

#include "../pami/common.h"

enum { SIZE = 20000 };
/* More than a node has regions. */
#if defined(__linux__) && !defined(KERNEL_RMA_SIM)
#define MANY 8300
#else
#define MANY 2100
#endif

static unsigned char *sent, landed[SIZE];
static atomic_int arrived, started;

static void on_message(pami_context_t context, void *cookie, const void *header, size_t header_size,
                       const void *data, size_t size, pami_endpoint_t origin, pami_recv_t *recv) {
    (void)context, (void)cookie, (void)header, (void)header_size, (void)data, (void)size, (void)origin;
    *recv = (pami_recv_t){.cookie = &arrived, .local_fn = count, .addr = landed};
    started++;
}

static void send_to(size_t task, size_t id, size_t size, atomic_int *done) {
    pami_send_t send = {{{NULL, 0}, {sent, size}, id, {0}, at(task, 0)}, {done, count, NULL}};
    OK(PAMI_Send(contexts[0], &send));
}

/* Whether a message lands while the context that sent it is not advanced. */
static int lands_unaided(size_t id, pami_dispatch_hint_t hints) {
    atomic_int done = 0;
    int unaided = 0;
    handle(0, id, on_message, NULL, hints);
    memset(landed, 0, SIZE);
    barrier();
    if (me == 0) {
        /* No MPI call advances a locked context. */
        OK(PAMI_Context_lock(contexts[0]));
        send_to(1, id, SIZE, &done);
    } else {
        await(&started, 1);
        for (int i = 0; i < 10; i++) PAMI_Context_advance(contexts[0], 1);
        unaided = arrived;
    }
    MPI_Bcast(&unaided, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (me == 0) OK(PAMI_Context_unlock(contexts[0]));
    await(me == 0 ? &done : &arrived, 1);
    for (size_t i = 0; me == 1 && i < SIZE; i++) CHECK_EQ(landed[i], byte(0, i));
    return unaided;
}

/* Whether the two ranks share memory. */
static int is_mapped(void) {
    MPI_Comm near;
    int ranks;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    MPI_Comm_size(near, &ranks);
    MPI_Comm_free(&near);
    return ranks == 2;
}

static void use_shmem_decides_whether_the_target_loads_the_data(void) {
    enum { ON = PAMI_HINT_ENABLE, OFF = PAMI_HINT_DISABLE };
    CHECK(!lands_unaided(0, (pami_dispatch_hint_t){0}));
    if (is_mapped()) {
        CHECK(lands_unaided(1, (pami_dispatch_hint_t){.use_shmem = ON}));
        CHECK(lands_unaided(2, (pami_dispatch_hint_t){.use_rdma = ON}));
        CHECK(!lands_unaided(3, (pami_dispatch_hint_t){.use_rdma = ON, .use_shmem = OFF}));
    } else {
        pami_send_t send = {{{NULL, 0}, {sent, SIZE}, 1, {0}, at(next, 0)}, {0}};
        handle(0, 1, on_message, NULL, (pami_dispatch_hint_t){.use_shmem = ON});
        CHECK_EQ(PAMI_Send(contexts[0], &send), PAMI_INVAL);
    }
}

static void sends_that_outnumber_the_regions_all_arrive(void) {
    atomic_int done = 0;
    handle(0, 4, on_message, NULL, (pami_dispatch_hint_t){.use_rdma = PAMI_HINT_ENABLE});
    barrier();
    for (int i = 0; me == 0 && i < MANY; i++) send_to(1, 4, 600, &done);
    await(me == 0 ? &done : &arrived, MANY);
}

int main(void) {
    start();
    MPI_Init(NULL, NULL);
    MPI_Alloc_mem(SIZE, MPI_INFO_NULL, &sent);
    for (size_t i = 0; i < SIZE; i++) sent[i] = byte(0, i);
    use_shmem_decides_whether_the_target_loads_the_data();
    sends_that_outnumber_the_regions_all_arrive();
    finish();
    MPI_Finalize();
}
