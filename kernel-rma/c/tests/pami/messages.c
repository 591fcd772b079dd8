/* Active messages, their hints and their queues, and posted work.
 *
 * test: nodes=3,1 blackhole="skip='it needs more memory than a tile has'"
 */
#include "common.h"

enum { LONGEST = 40000, FLOOD = 3000 };

static unsigned char sent[LONGEST], landed[2 * LONGEST];
static size_t limit;
static atomic_int arrived;

#define HANDLER(name)                                                                              \
    static void name(pami_context_t context, void *cookie, const void *header, size_t header_size, \
                     const void *data, size_t size, pami_endpoint_t origin, pami_recv_t *recv)
#define IGNORE_THE_REST                                                                   \
    (void)context, (void)cookie, (void)header, (void)header_size, (void)data, (void)size, \
        (void)origin, (void)recv

static void check_bytes(const unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) CHECK_EQ(bytes[i], byte(previous, i));
}

static void check_landed(pami_context_t context, void *size, pami_result_t result) {
    check_bytes(landed, (size_t)size);
    CHECK_EQ(landed[(size_t)size], 0);
    memset(landed, 0, (size_t)size);
    count(context, &arrived, result);
}

/* A cookie says that the data must not come in place. */
HANDLER(on_bytes) {
    CHECK(context == contexts[1] && origin == at(previous, 0) && (data == NULL) != (recv == NULL));
    check_bytes(header, header_size);
    if (data) {
        CHECK(!cookie && size <= limit);
        check_bytes(data, size);
        arrived++;
        return;
    }
    CHECK(cookie || header_size + size > limit);
    recv->addr = landed;
    recv->local_fn = check_landed;
    recv->cookie = (void *)size;
}

static void every_length_of_header_and_data_arrives_as_the_hints_say(void) {
    pami_dispatch_hint_t hints[] = {
        {0}, {.recv_immediate = PAMI_HINT_DISABLE}, {.use_rdma = PAMI_HINT_ENABLE}};
    size_t lengths[] = {0, 1, 128, limit - 128, limit, limit + 1, 5000, LONGEST};
    atomic_int done = 0;
    for (size_t id = 0; id < 3; id++) {
        for (size_t offset = 0; offset < 2; offset++)
            handle(offset, id, on_bytes, (void *)(size_t)(id == 1), hints[id]);
        for (size_t i = 0; i < 64; i++) {
            static unsigned char header[LONGEST];
            size_t header_size = lengths[i / 8], size = lengths[i % 8];
            memcpy(header, sent, header_size);
            pami_send_t send = {{{header, header_size}, {sent, size}, id, {0}, at(next, 1)},
                                {&done, count, count}};
            OK(PAMI_Send(contexts[0], &send));
            memset(header, 0, header_size);
        }
    }
    await(&done, 2 * 3 * 64);
    await(&arrived, 3 * 64);
}

static pami_result_t send_number(size_t id, int number) {
    int header[32] = {number};
    pami_send_immediate_t send = {{header, sizeof header}, {&number, 4}, id, {0}, at(next, 0)};
    return PAMI_Send_immediate(contexts[0], &send);
}

/* With a cookie, the first message makes its handler send all the others. */
HANDLER(on_number) {
    IGNORE_THE_REST;
    CHECK(header_size == 128 && *(const int *)header == arrived && *(const int *)data == arrived);
    if (arrived++ == 0 && cookie)
        for (int number = 1; number < FLOOD; number++) OK(send_number(3, number));
}

static void a_handler_sends_more_than_the_rings_hold_and_a_fence_covers_it(void) {
    barrier();
    handle(0, 3, on_number, &arrived, (pami_dispatch_hint_t){0});
    OK(send_number(3, 0));
    while (arrived == 0) PAMI_Context_advance(contexts[0], 1);
    fence();
    barrier();
    CHECK_EQ(atomic_exchange(&arrived, 0), FLOOD);
}

static void an_immediate_send_that_may_not_queue_is_refused_and_loses_nothing(void) {
    barrier();
    handle(0, 4, on_number, NULL, (pami_dispatch_hint_t){.queue_immediate = PAMI_HINT_DISABLE});
    /* To itself, so that nothing drains the ring meanwhile. */
    size_t neighbour = next;
    int accepted = 0;
    pami_result_t result;
    for (next = me; (result = send_number(4, accepted)) == PAMI_SUCCESS;)
        CHECK(++accepted < 1000000);
    CHECK(result == PAMI_EAGAIN && accepted > 0);
    await(&arrived, accepted);
    next = neighbour;
}

static void a_short_send_ends_an_advance_before_anything_arrives(void) {
    int header[32] = {0};
    atomic_int done = 0;
    pami_send_t send = {{{header, sizeof header}, {header, 4}, 4, {0}, at(me, 0)},
                        {&done, count, NULL}};
    PAMI_Context_advance(contexts[0], 1);
    OK(PAMI_Send(contexts[0], &send));
    CHECK_EQ(done, 0);
    OK(PAMI_Context_advance(contexts[0], 1));
    CHECK(done == 1 && arrived == 0);
    await(&arrived, 1);
}

HANDLER(on_typed) {
    IGNORE_THE_REST;
    *recv = (pami_recv_t){&arrived, count, landed, cookie, sizeof(int), PAMI_DATA_SUM, NULL};
}

static void a_typed_send_is_summed_into_another_type_from_its_offset(void) {
    enum { INTS = 3001 };
    static int source[3 * INTS + 6];
    int *target = (int *)landed;
    pami_type_t pairs, original, thirds = strided(sizeof(int), 3 * sizeof(int), 1);
    void *bytes;
    size_t size;
    /* Two ints of every three, from the second on. */
    OK(PAMI_Type_create(&original));
    OK(PAMI_Type_add_typed(original, PAMI_TYPE_SIGNED_INT, sizeof(int), 2, sizeof(int)));
    OK(PAMI_Type_complete(original, sizeof(int)));
    OK(PAMI_Type_serialize(original, &bytes, &size));
    OK(PAMI_Type_deserialize(&pairs, bytes, size));
    OK(PAMI_Type_destroy(&original));
    for (int i = 0; i < 3 * INTS + 6; i++) source[i] = i, target[i] = -7;
    barrier();
    handle(0, 5, on_typed, pairs, (pami_dispatch_hint_t){.recv_immediate = PAMI_HINT_DISABLE});
    pami_send_typed_t send = {{{NULL, 0}, {source, INTS * sizeof(int)}, 5, {0}, at(next, 0)},
                              {0},
                              {thirds, 2 * sizeof(int), PAMI_DATA_COPY, NULL}};
    OK(PAMI_Send_typed(contexts[0], &send));
    OK(PAMI_Type_destroy(&thirds));
    await(&arrived, 1);
    for (int i = 0; i < 3 * INTS + 6; i++) {
        int place = i / 3 * 2 + i % 3 - 2, used = i % 3 != 0 && place >= 0 && place < INTS;
        CHECK_EQ(target[i], -7 + (used ? 3 * (place + 2) : 0));
    }
}

static struct job {
    pami_work_t work;
    int calls;
} jobs[FLOOD];

static pami_result_t run_job(pami_context_t context, void *cookie) {
    struct job *job = cookie;
    CHECK(context == contexts[1] && (job == jobs || job[-1].calls == job->calls + 1));
    if (++job->calls < 3) return PAMI_EAGAIN;
    memset(job->work, 0xff, sizeof job->work);
    arrived++;
    return PAMI_SUCCESS;
}

static void any_amount_of_posted_work_runs_in_order_until_it_is_done(void) {
    for (int i = 0; i < FLOOD; i++)
        OK(PAMI_Context_post(contexts[1], &jobs[i].work, run_job, &jobs[i]));
    await(&arrived, FLOOD);
    CHECK_EQ(PAMI_Context_advance(contexts[1], 3), PAMI_EAGAIN);
}

static void what_is_queued_at_the_end_still_arrives(void) {
    barrier();
    handle(0, 6, on_number, NULL, (pami_dispatch_hint_t){0});
    for (int number = 0; me == 0 && number < FLOOD; number++) OK(send_number(6, number));
    if (previous == 0) await(&arrived, FLOOD);
    OK(PAMI_Context_destroyv(contexts, 2));
    OK(PAMI_Client_destroy(&client));
}

int main(void) {
    start();
    pami_configuration_t query = {.name = PAMI_DISPATCH_RECV_IMMEDIATE_MAX};
    OK(PAMI_Dispatch_query(contexts[0], 0, &query, 1));
    limit = query.value.intval;
    CHECK_EQ(limit, 496);
    for (size_t i = 0; i < LONGEST; i++) sent[i] = byte(me, i);
    every_length_of_header_and_data_arrives_as_the_hints_say();
    a_handler_sends_more_than_the_rings_hold_and_a_fence_covers_it();
    an_immediate_send_that_may_not_queue_is_refused_and_loses_nothing();
    a_short_send_ends_an_advance_before_anything_arrives();
    a_typed_send_is_summed_into_another_type_from_its_offset();
    any_amount_of_posted_work_runs_in_order_until_it_is_done();
    what_is_queued_at_the_end_still_arrives();
    /* A new client has the old one's place, and none of its state. */
    start();
    a_handler_sends_more_than_the_rings_hold_and_a_fence_covers_it();
    finish();
}
