/* Accumulate by active message. Each node updates an array of another's through six data functions,
 * which only asynchronous progress runs there, and compares the result with a replay.
 *
 * test: nodes=2x2,1,5 blackhole="skip='it takes too long in a simulator'"
 * test: nodes=2 args=1000000 options="--memory 256M" timeout=600 cortex-m="args=262144 options=" blackhole="skip='it takes too long in a simulator'"
 */
#include <pami_extensions.h>

#include "common.h"

enum { KEYS, UPDATE, FINISHED, UPDATES = 6 };

static size_t length;
/* The target's array, and what its data functions know. */
static double *array, *factors;
static const double scalar = 1.2;
static pami_memregion_t theirs[2];
static atomic_int keys, applied, finished;

static double initial(size_t task, size_t i) { return (double)((i * 7 + task) % 31) - 15; }
static double payload(size_t task, size_t i) { return (double)((i * 5 + task) % 17) / 4 - 2; }
static double factor(size_t task, size_t i) { return (double)((i + task) % 9) / 8; }

static double updated(int update, double y, double x, double c) {
    /* It is stored, so that no compiler fuses the product in one place and not in the other. */
    volatile double terms[UPDATES] = {scalar * x, c * x,         -scalar * x,
                                      -c * x,     x > y ? x : y, x < y ? x : y};
    return y + terms[update];
}

static void data_function(void *target, void *source, size_t bytes, void *cookie) {
    double *y = target, *x = source;
    CHECK(bytes % sizeof *y == 0 && (uintptr_t)x % sizeof *x == 0);
    for (size_t i = 0; i < bytes / sizeof *y; i++)
        y[i] = updated((int)(intptr_t)cookie, y[i], x[i], factors[y + i - array]);
}

static void on_message(pami_context_t context, void *cookie, const void *header, size_t header_size,
                       const void *data, size_t size, pami_endpoint_t origin, pami_recv_t *recv) {
    (void)origin;
    CHECK(data == NULL && context == contexts[cookie != &keys]);
    *recv = (pami_recv_t){cookie, count, theirs, PAMI_TYPE_BYTE, 0, PAMI_DATA_COPY, NULL};
    if (cookie == &applied) {
        CHECK(header_size == 1 && size == length * sizeof *array);
        recv->addr = array;
        recv->type = PAMI_TYPE_DOUBLE;
        recv->data_fn = data_function;
        recv->data_cookie = (void *)(intptr_t)*(const char *)header;
    }
}

static void send(size_t id, pami_endpoint_t to, char header, void *data, size_t size) {
    atomic_int done = 0;
    pami_send_t message = {{{&header, 1}, {data, size}, id, {0}, to}, {&done, NULL, count}};
    OK(PAMI_Send(contexts[0], &message));
    await(&done, 1);
}

int main(int argc, char **argv) {
    length = argc > 1 ? strtoul(argv[1], NULL, 10) : 16;
    size_t size = length * sizeof *array, registered;
    double *own = malloc(size);
    array = malloc(size);
    factors = malloc(size);
    CHECK(own && array && factors);
    start();
    advanced = 1;
    /* Half way round the ranks, which on a torus is several hops. */
    size_t step = (tasks + 1) / 2, target = (me + step) % tasks,
           origin = (me + tasks - step) % tasks;
    for (size_t i = 0; i < length; i++) {
        own[i] = initial(me, i);
        factors[i] = factor(me, i);
    }

    pami_memregion_t exposed[2], local;
    pami_dispatch_hint_t hints = {.recv_immediate = PAMI_HINT_DISABLE};
    for (size_t offset = 0; offset < 2; offset++) {
        OK(PAMI_Memregion_create(contexts[offset], array, size, &registered, &exposed[offset]));
        CHECK_EQ(registered, size);
        handle(offset, KEYS, on_message, &keys, hints);
        handle(offset, UPDATE, on_message, &applied, hints);
        handle(offset, FINISHED, on_message, &finished, hints);
    }
    OK(PAMI_Memregion_create(contexts[0], own, size, &registered, &local));

    pami_extension_t extension;
    OK(PAMI_Extension_open(client, "EXT_async_progress", &extension));
    async_progress_enable_function enable = PAMI_Extension_symbol(extension, "enable");
    OK(enable(contexts[1], PAMIX_ASYNC_ALL));
    send(KEYS, at(origin, 0), 0, exposed, sizeof exposed);
    await(&keys, 1);

    atomic_int done = 0;
    pami_rma_t whole = {at(target, 1), {0}, size, &done, NULL};
    pami_rput_simple_t put = {whole, {{&local, 0}, {&theirs[1], 0}}, {count}};
    OK(PAMI_Rput(contexts[0], &put));
    await(&done, 1);
    for (size_t i = 0; i < length; i++) own[i] = payload(me, i);
    for (char update = 0; update < UPDATES; update++)
        send(UPDATE, at(target, 1), update, own, size);
    pami_rget_simple_t get = {whole, put.rdma};
    get.rma.done_fn = count;
    OK(PAMI_Rget(contexts[0], &get));
    await(&done, 1);
    send(FINISHED, at(target, 1), 0, NULL, 0);

    /* The replay is this node's computation, and so is the loop behind it: neither calls PAMI. */
    for (size_t i = 0; i < length; i++) {
        double y = initial(me, i);
        for (int update = 0; update < UPDATES; update++)
            y = updated(update, y, payload(me, i), factor(target, i));
        CHECK(own[i] == y);
    }
    while (!finished) {
    }
    CHECK_EQ(applied, UPDATES);

    barrier();
    OK(PAMI_Memregion_destroy(contexts[0], &local));
    for (size_t offset = 0; offset < 2; offset++)
        OK(PAMI_Memregion_destroy(contexts[offset], &exposed[offset]));
    OK(PAMI_Extension_close(extension));
    finish();
}
