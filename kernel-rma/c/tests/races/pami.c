/* Races in PAMI, on three ranks. */
#include <pami.h>

#include "pami/common.h"
#include "planted.h"

static char memory[64], buffer[64];
static char *places[3];
static atomic_int done, arrived;

// CASE source_reused: Use its done callback
static void source_reused(void) {
    pami_put_simple_t put = {
        {at(next, 0), {0}, sizeof buffer, &done, count}, {buffer, places[next]}, {NULL}};
    OK(PAMI_Put(contexts[0], &put)); // RACE
    if (fixed)
        await(&done, 1);
    buffer[0] = 1; // RACE
    await(&done, !fixed);
}

static void on_notice(pami_context_t context, void *cookie, const void *header, size_t header_size,
                      const void *data, size_t size, pami_endpoint_t origin, pami_recv_t *recv) {
    (void)context, (void)cookie, (void)header, (void)header_size;
    (void)data, (void)size, (void)origin, (void)recv;
    arrived++;
}

// CASE message_overtakes_put: Use its remote callback
static void message_overtakes_put(void) {
    handle(0, 1, on_notice, NULL, (pami_dispatch_hint_t){0});
    pami_put_simple_t put = {{at(next, 0), {0}, sizeof buffer, &done, fixed ? NULL : count},
                             {buffer, places[next]},
                             {fixed ? count : NULL}};
    OK(PAMI_Put(contexts[0], &put)); // RACE
    await(&done, 1);
    pami_send_immediate_t notice = {{NULL, 0}, {NULL, 0}, 1, {0}, at(next, 0)};
    OK(PAMI_Send_immediate(contexts[0], &notice));
    await(&arrived, 1);
    used = memory[63]; // RACE
    barrier();
}

int main(int argc, char **argv) {
    char *own = memory;
    choose(argc, argv);
    start();
    pami_allgather_t gather = {(char *)&own,   PAMI_TYPE_BYTE, sizeof own,
                               (char *)places, PAMI_TYPE_BYTE, sizeof own};
    collective(PAMI_XFER_ALLGATHER, (pami_collective_t){.xfer_allgather = gather});
    OFFER(source_reused);
    OFFER(message_overtakes_put);
    CHECK(found);
    fence();
    finish();
    return 0;
}
