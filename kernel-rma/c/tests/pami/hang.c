/* The launcher says of a rank that polls in vain whose answer it lacks. */
// test: nodes=3 status=124 prints="node 0 waits in PAMI_Context_advancev for node 2" prints="node 1 waits in PAMI_Context_advancev" prints="node 2 is in no call that waits" prints="node 1 has a message from node 0 that waits for handler 0, which was never set"
#include "common.h"

static void never(pami_context_t context, void *cookie, const void *header, size_t header_size,
                  const void *data, size_t size, pami_endpoint_t origin, pami_recv_t *recv) {
    (void)context, (void)cookie, (void)header, (void)header_size, (void)data, (void)size;
    (void)origin, (void)recv;
    CHECK(!"a message has come");
}

int main(void) {
    static char data[4096];
    atomic_int done = 0;
    start();
    barrier();
    if (me == 0) handle(0, 0, never, NULL, (pami_dispatch_hint_t){0});
    /* Ranks 1 and 2 have no handler for these messages, and rank 2 does not even look. */
    pami_send_t send = {{{NULL, 0}, {data, sizeof data}, 0, {0}, at(2, 1)}, {&done, NULL, count}};
    if (me == 0) OK(PAMI_Send(contexts[0], &send));
    send.send.dest = at(1, 1);
    if (me == 0) OK(PAMI_Send(contexts[0], &send));
    if (me != 2) await(&done, 1);
    for (;;) PAMI_Wtime(client);
}
