/* Bad input is refused with its cause, and the queries, the clock and the torus agree with the job.
 *
 * test: nodes=2x1 one-host="only rma-run gives a job its shape" blackhole="skip='it needs more contexts than a tile has'"
 */
#include <hwi/include/bqc/A2_inlines.h>
#include <pami_extensions.h>

#include "common.h"

#define FAILS(result, call, cause)                                                    \
    do {                                                                              \
        char text[200];                                                               \
        CHECK_EQ(call, result);                                                       \
        CHECK_EQ(PAMI_Error_text(text, sizeof text), strlen(text));                   \
        if (!strstr(text, cause)) fprintf(stderr, "the text is: %s\n", text);         \
        CHECK(strstr(text, cause) && strncmp(text, #call, strcspn(#call, "(")) == 0); \
    } while (0)
#define INVALID(call, cause) FAILS(PAMI_INVAL, call, cause)

static char bytes[1000];
static atomic_int done;

static void refused(pami_context_t context, void *counter, pami_result_t result) {
    CHECK_EQ(result, PAMI_INVAL);
    count(context, counter, PAMI_SUCCESS);
}

static void names_no_buffer(pami_context_t context, void *cookie, const void *header,
                            size_t header_size, const void *data, size_t size,
                            pami_endpoint_t origin, pami_recv_t *recv) {
    (void)context, (void)header, (void)header_size, (void)data, (void)size, (void)origin;
    recv->local_fn = refused;
    recv->cookie = cookie;
}

static void handles(void) {
    pami_context_t extra, stale, many[64];
    pami_endpoint_t endpoint;
    pami_client_t second, third;
    OK(PAMI_Context_createv(client, NULL, 0, &extra, 1));
    stale = extra;
    OK(PAMI_Context_destroyv(&extra, 1));
    CHECK(extra == PAMI_CONTEXT_NULL);
    OK(PAMI_Context_createv(client, NULL, 0, &extra, 1));
    INVALID(PAMI_Context_advance(stale, 1), "the context is null, destroyed");
    INVALID(PAMI_Context_lock(client), "no context");
    INVALID(PAMI_Context_createv(client, NULL, 0, many, 64), "PAMI_CLIENT_NUM_CONTEXTS");
    INVALID(PAMI_Context_destroyv(extra, 1), "not an array");
    INVALID(PAMI_Context_unlock(extra), "not locked");
    OK(PAMI_Context_lock(extra));
    CHECK_EQ(PAMI_Context_trylock(extra), PAMI_EAGAIN);
    OK(PAMI_Context_unlock(extra));
    INVALID(PAMI_Context_post(extra, NULL, NULL, NULL), "null");
    INVALID(PAMI_Endpoint_create(client, 2, 0, &endpoint), "the task is past");
    INVALID(PAMI_Fence_end(extra), "no fence region");
    INVALID(PAMI_Client_query(client, &(pami_configuration_t){PAMI_TYPE_DATA_SIZE, {0}}, 1),
            "attribute");
    OK(PAMI_Client_create("second", &second, NULL, 0));
    FAILS(PAMI_ENOMEM, PAMI_Client_create("third", &third, NULL, 0), "two clients");
    OK(PAMI_Client_destroy(&second));
}

static void messages(void) {
    pami_context_t c = contexts[0];
    pami_send_t send = {{{bytes, 8}, {bytes, 600}, 1, {0}, at(next, 0)}, {&done, NULL, refused}};
    INVALID(PAMI_Send(c, &send), "not set");
    handle(0, 1, names_no_buffer, &done, (pami_dispatch_hint_t){0});
    handle(0, 2, names_no_buffer, &done,
           (pami_dispatch_hint_t){.recv_immediate = PAMI_HINT_ENABLE});
    INVALID(PAMI_Send_immediate(c, &send.send), "SEND_IMMEDIATE_MAX");
    /* Both ends hear of a bad descriptor. */
    OK(PAMI_Send(c, &send));
    await(&done, 2);
    send.send.dispatch = 2;
    INVALID(PAMI_Send(c, &send), "recv_immediate is enabled");
    send.send.dispatch = 1 << 16 | 1;
    INVALID(PAMI_Send(c, &send), "DISPATCH_ID_MAX");
    send.send.data.iov_len = (size_t)-1;
    INVALID(PAMI_Send(c, &send), "negative");
    INVALID(PAMI_Send(c, NULL), "null");
    INVALID(PAMI_Fence_endpoint(c, count, &done, PAMI_ENDPOINT_NULL), "the task is past");
}

static void memory_and_types(void) {
    pami_context_t c = contexts[0];
    pami_memregion_t region;
    pami_type_t type, gaps = strided(4, 8, 4);
    size_t size;
    void *serialised;
    OK(PAMI_Memregion_create(c, bytes, 100, &size, &region));
    pami_rput_typed_t put = {{at(me, 0), {0}, 60, NULL, NULL},
                             {{&region, 0}, {&region, 0}},
                             {PAMI_TYPE_BYTE, gaps},
                             {NULL}};
    INVALID(PAMI_Rput_typed(c, &put), "outside the remote");
    put.rma.dest = at(next, 0);
    INVALID(PAMI_Rput_typed(c, &put), "not the destination's");
    OK(PAMI_Memregion_destroy(c, &region));
    INVALID(PAMI_Rput_typed(c, &put), "destroyed");
    pami_rmw_t rmw = {at(me, 0),       {0}, NULL, NULL, bytes, bytes, bytes, NULL, PAMI_ATOMIC_ADD,
                      PAMI_TYPE_DOUBLE};
    INVALID(PAMI_Rmw(c, &rmw), "not an integer");

    OK(PAMI_Type_create(&type));
    OK(PAMI_Type_add_simple(type, 6, 0, 2, 8));
    INVALID(PAMI_Type_add_typed(type, type, 0, 1, 0), "not complete");
    INVALID(PAMI_Type_complete(type, 4), "does not divide");
    OK(PAMI_Type_complete(type, 2));
    INVALID(PAMI_Type_add_simple(type, 1, 0, 1, 1), "complete already");
    INVALID(PAMI_Type_transform_data(bytes, type, 0, bytes + 500, type, 0, 12, PAMI_DATA_SUM, NULL),
            "predefined");
    OK(PAMI_Type_serialize(type, &serialised, &size));
    while (size-- > 0) INVALID(PAMI_Type_deserialize(&gaps, serialised, size), "not a serialised");
}

static void geometries(void) {
    pami_context_t c = contexts[0];
    pami_geometry_t geometry = world;
    pami_task_t twice[] = {1, 0, 1};
    int counts[] = {1, -1};
    INVALID(PAMI_Geometry_destroy(client, &geometry, c, NULL, NULL), "world");
    INVALID(PAMI_Geometry_create_tasklist(client, 0, NULL, 0, &geometry, NULL, 1, twice, 3, c, NULL,
                                          NULL),
            "twice");
    pami_xfer_t xfer = {
        count,
        &done,
        algorithm(world, PAMI_XFER_ALLGATHERV_INT),
        {0},
        {.xfer_allgatherv_int = {bytes, PAMI_TYPE_BYTE, 1, bytes, PAMI_TYPE_BYTE, counts, counts}}};
    INVALID(PAMI_Collective(c, &xfer), "negative");
    xfer.algorithm = PAMI_ALGORITHM_NULL;
    INVALID(PAMI_Collective(c, &xfer), "algorithm");
}

static void torus_and_clock(void) {
    pami_extension_t torus;
    pami_task_t task;
    FAILS(PAMI_UNIMPL, PAMI_Extension_open(client, "EXT_none", &torus), "no such extension");
    OK(PAMI_Extension_open(client, "EXT_torus_network", &torus));
    pami_extension_torus_information_fn information = PAMI_Extension_symbol(torus, "information");
    pami_extension_torus_task2torus_fn to_coordinates = PAMI_Extension_symbol(torus, "task2torus");
    pami_extension_torus_torus2task_fn to_task = PAMI_Extension_symbol(torus, "torus2task");
    const pami_extension_torus_information_t *shape = information();
    CHECK(shape->dims == 2 && shape->size[0] == 2 && shape->size[1] == 1 && shape->coord[0] == me);
    size_t place[2];
    OK(to_coordinates((pami_task_t)next, place));
    OK(to_task(place, &task));
    CHECK(task == next && place[0] == next && place[1] == 0);
    CHECK_EQ(to_task(shape->size, &task), PAMI_INVAL);

    double before = PAMI_Wtime(client), ticks = (double)GetTimeBase(), after = PAMI_Wtime(client);
    CHECK(before - 1e-6 <= ticks / 1600e6 && ticks / 1600e6 <= after + 1e-6);
    CHECK_EQ(ask(PAMI_CLIENT_WTIMEBASE_MHZ).intval, 1600);
}

int main(void) {
    INVALID(PAMI_Context_createv(PAMI_CLIENT_NULL, NULL, 0, contexts, 1), "the client is null");
    start();
    handles();
    messages();
    memory_and_types();
    geometries();
    torus_and_clock();
    pami_client_t stale = client;
    finish();
    INVALID(PAMI_Client_destroy(&stale), "destroyed");
}
