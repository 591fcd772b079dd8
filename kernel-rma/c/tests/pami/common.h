/* What the PAMI tests share: a client with two contexts, and ways to wait. */
#ifndef COMMON_H
#define COMMON_H

#include <pami.h>
#include <stdatomic.h>
#include <string.h>

#include "check.h"

#define OK(call) CHECK_EQ(call, PAMI_SUCCESS)

static pami_client_t client;
static pami_context_t contexts[2];
static pami_geometry_t world;
static size_t me, tasks, next, previous;
/* How many of the contexts a wait advances. */
static size_t advanced = 2;

static inline pami_attribute_value_t ask(pami_attribute_name_t name) {
    pami_configuration_t query = {.name = name};
    OK(PAMI_Client_query(client, &query, 1));
    return query.value;
}

static inline pami_endpoint_t at(size_t task, size_t offset) {
    pami_endpoint_t endpoint;
    OK(PAMI_Endpoint_create(client, (pami_task_t)task, offset, &endpoint));
    return endpoint;
}

/* A callback that adds one to an atomic_int. */
static inline void count(pami_context_t context, void *counter, pami_result_t result) {
    CHECK(context == contexts[0] || context == contexts[1]);
    OK(result);
    ++*(atomic_int *)counter;
}

/* Advances until the counter has come to exactly this value, and clears it. */
static inline void await(atomic_int *counter, int value) {
    while (*counter < value) {
        pami_result_t result = PAMI_Context_advancev(contexts, advanced, 100);
        CHECK(result == PAMI_SUCCESS || result == PAMI_EAGAIN);
    }
    CHECK_EQ(atomic_exchange(counter, 0), value);
}

static inline pami_algorithm_t algorithm(pami_geometry_t geometry, pami_xfer_type_t kind) {
    pami_algorithm_t found;
    OK(PAMI_Geometry_algorithms_query(geometry, kind, &found, NULL, 1, NULL, NULL, 0));
    return found;
}

static inline void collective(pami_xfer_type_t kind, pami_collective_t command) {
    atomic_int done = 0;
    pami_xfer_t xfer = {count, &done, algorithm(world, kind), {0}, command};
    OK(PAMI_Collective(contexts[0], &xfer));
    await(&done, 1);
}

static inline void barrier(void) { collective(PAMI_XFER_BARRIER, (pami_collective_t){0}); }

static inline void fence(void) {
    atomic_int done = 0;
    OK(PAMI_Fence_all(contexts[0], count, &done));
    await(&done, 1);
}

static inline void handle(size_t offset, size_t id, pami_dispatch_p2p_function handler,
                          void *cookie, pami_dispatch_hint_t hints) {
    pami_dispatch_callback_function function = {.p2p = handler};
    OK(PAMI_Dispatch_set(contexts[offset], id, function, cookie, hints));
}

/* Blocks of `block` bytes, `stride` apart. */
static inline pami_type_t strided(size_t block, size_t stride, size_t atom) {
    pami_type_t type;
    OK(PAMI_Type_create(&type));
    OK(PAMI_Type_add_simple(type, block, 0, 1, stride));
    OK(PAMI_Type_complete(type, atom));
    return type;
}

/* Byte i of the test data numbered seed. It is never zero. */
static inline unsigned char byte(size_t seed, size_t i) {
    return (unsigned char)((uint32_t)(i + 7919 * seed) * 2654435761u >> 24 | 1);
}

static inline void start(void) {
    OK(PAMI_Client_create("test", &client, NULL, 0));
    OK(PAMI_Context_createv(client, NULL, 0, contexts, 2));
    OK(PAMI_Geometry_world(client, &world));
    me = ask(PAMI_CLIENT_TASK_ID).intval;
    tasks = ask(PAMI_CLIENT_NUM_TASKS).intval;
    next = (me + 1) % tasks;
    previous = (me + tasks - 1) % tasks;
}

static inline void finish(void) {
    barrier();
    OK(PAMI_Context_destroyv(contexts, 2));
    OK(PAMI_Client_destroy(&client));
}

#endif
