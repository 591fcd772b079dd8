/* Every shape of transfer against a plain loop, and the order that ARMCI promises. */
// test: nodes=3,1 blackhole="skip='it takes too long in a simulator'"
#include <armci.h>

#include "common.h"

enum { WORDS = 20000 };

static void *arrays[MOST_RANKS];
static int *far, near[WORDS], due[WORDS], found[WORDS];

static void start_afresh(void) {
    for (int i = 0; i < WORDS; i++) near[i] = i + 1, due[i] = -i;
    ARMCI_Put(due, far, sizeof due, right);
}

/* With no fence: a get follows earlier blocking operations. */
static void compare_far(void) {
    ARMCI_Get(far, found, sizeof found, right);
    for (int i = 0; i < WORDS; i++) CHECK_EQ(found[i], due[i]);
}

static unsigned below(unsigned limit) {
    static unsigned state = 1;
    state = state * 1103515245 + 12345;
    return (state >> 16) % limit;
}

/* Gaps are often none, so that levels merge on one side, on both or on neither. */
static void patches_move_as_a_plain_loop_does(int levels, int verb) {
    int count[9] = {4 * (1 + (int)below(3))}, near_strides[8], far_strides[8], rows = 1, factor = -3;
    int near_span = count[0], far_span = count[0], width = count[0] / 4;
    armci_hdl_t handle;
    for (int l = 0; l < levels; l++) {
        rows *= count[l + 1] = 1 + (int)below(levels > 4 ? 2 : 4);
        near_span = count[l + 1] * (near_strides[l] = near_span + 4 * (int)below(2));
        far_span = count[l + 1] * (far_strides[l] = far_span + 4 * (int)below(2));
    }
    start_afresh();
    memset(found, 0, sizeof found);
    if (verb == 0) ARMCI_PutS(near, near_strides, far, far_strides, count, levels, right);
    if (verb == 1) ARMCI_AccS(ARMCI_ACC_INT, &factor, near, near_strides, far, far_strides, count, levels, right);
    if (verb == 2) ARMCI_NbGetS(far, far_strides, found, near_strides, count, levels, right, &handle);
    if (verb == 2) ARMCI_Wait(&handle);
    static int packed[WORDS], unpacked[WORDS];
    memset(unpacked, 0, sizeof unpacked);
    armci_write_strided(near, levels, near_strides, count, (char *)packed);
    armci_read_strided(unpacked, levels, far_strides, count, (char *)packed);
    for (int i = 0; i < rows * width; i++) {
        int here = i % width, there = here;
        for (int l = 0, rest = i / width; l < levels; rest /= count[++l])
            here += rest % count[l + 1] * near_strides[l] / 4, there += rest % count[l + 1] * far_strides[l] / 4;
        CHECK(packed[i] == near[here] && unpacked[there] == near[here]);
        if (verb == 0) due[there] = near[here];
        if (verb == 1) due[there] += factor * near[here];
        if (verb == 2) found[here] -= due[there];
    }
    for (int i = 0; i < WORDS; i++) CHECK_EQ(found[i], 0);
    compare_far();
}

/* They take the target's lock several times: within a row, and between rows. */
static void long_accumulates_add_each_element_once(void) {
    int factor = 2, count[] = {400, 150}, packed = 400, pitched = 500;
    start_afresh();
    ARMCI_Acc(ARMCI_ACC_INT, &factor, near, far + 1, sizeof near - 8, right);
    for (int i = 0; i < WORDS - 2; i++) due[i + 1] += 2 * near[i];
    ARMCI_NbAccS(ARMCI_ACC_INT, &factor, near, &packed, far, &pitched, count, 1, right, NULL);
    for (int i = 0; i < 15000; i++) due[i / 100 * 125 + i % 100] += 2 * near[i];
    ARMCI_WaitProc(right);
    compare_far();
}

#define ACCUMULATES(type, code, first, second)                                                    \
    do {                                                                                          \
        type factor[] = {2, 3}, x[] = {5, 7}, y[] = {100, 200};                                   \
        ARMCI_Put(y, far, sizeof y, right);                                                       \
        ARMCI_Acc(code, factor, x, far, sizeof x, right);                                         \
        ARMCI_Get(far, y, sizeof y, right);                                                       \
        CHECK(y[0] == (first) && y[1] == (second));                                               \
    } while (0)

static void every_type_is_scaled(void) {
    ACCUMULATES(int, ARMCI_ACC_INT, 110, 214);
    ACCUMULATES(long, ARMCI_ACC_LNG, 110, 214);
    ACCUMULATES(float, ARMCI_ACC_FLT, 110, 214);
    ACCUMULATES(double, ARMCI_ACC_DBL, 110, 214);
    ACCUMULATES(float, ARMCI_ACC_CPL, 100 + 10 - 21, 200 + 14 + 15);
    ACCUMULATES(double, ARMCI_ACC_DCP, 100 + 10 - 21, 200 + 14 + 15);
    ARMCI_PutValueFloat(1.5f, far, right);
    ARMCI_NbPutValueDouble(2.25, far + 2, right, NULL);
    ARMCI_WaitAll();
    CHECK(ARMCI_GetValueFloat(far, right) == 1.5f && ARMCI_GetValueDouble(far + 2, right) == 2.25);
}

/* One vector has falling addresses, repeats them, and goes back and forth between two allocations. */
static void vectors_span_allocations(void) {
    enum { N = 600 };
    static void *from[N], *to[N];
    void *others[MOST_RANKS];
    int *own = share(others, sizeof(int)), one = 1, total = 0;
    start_afresh();
    for (int i = 0; i < N; i++) {
        int place = (N - i) / 2;
        from[i] = &near[i];
        to[i] = i % 100 ? (void *)(far + place) : others[right];
        *(i % 100 ? &due[place] : &total) += near[i];
    }
    armci_giov_t sets[] = {
        {.src_ptr_array = from, .dst_ptr_array = to, .ptr_array_len = N, .bytes = sizeof(int)},
        {.bytes = 8},
    };
    ARMCI_AccV(ARMCI_ACC_INT, &one, sets, 2, right);
    compare_far();
    CHECK_EQ(ARMCI_GetValueInt(others[right], right), total);
    for (int i = 0; i < N; i++) to[i] = far + 3 * i, memcpy(due + 3 * i, from[i], sets[0].bytes = 8);
    ARMCI_PutV(sets, 1, right);
    compare_far();
    ARMCI_Free(own);
}

static void many_handles_complete_in_reverse(void) {
    enum { N = 10000 };
    static armci_hdl_t handles[N];
    start_afresh();
    for (int i = 0; i < N; i++) ARMCI_NbGet(far + i, found + i, sizeof(int), right, &handles[i]);
    for (int i = N; i--;) {
        ARMCI_Wait(&handles[i]);
        CHECK_EQ(found[i], due[i]);
    }
    ARMCI_SET_AGGREGATE_HANDLE(handles);
    for (int i = 0; i < 300; i++) ARMCI_NbPut(near + i, far + 2 * i, sizeof(int), right, handles), due[2 * i] = near[i];
    ARMCI_Wait(handles);
    ARMCI_UNSET_AGGREGATE_HANDLE(handles);
    compare_far();
}

/* The target only watches its own memory. */
static void flags_and_notices_follow_their_data(void) {
    volatile int *own = arrays[me];
    int count = (WORDS - 1) * sizeof(int), taken;
    start_afresh();
    ARMCI_Barrier();
    ARMCI_PutS_flag(near, NULL, far + 1, NULL, &count, 0, far, 77, right);
    while (own[0] != 77) {}
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    for (int i = WORDS; --i;) CHECK_EQ(own[i], i);
    ARMCI_Barrier();
    ARMCI_Put(due, far, sizeof due, right);
    CHECK_EQ(armci_notify(right), 1);
    CHECK_EQ(armci_notify_wait(left, &taken), 1);
    for (int i = WORDS; i--;) CHECK_EQ(own[i], -i);
    CHECK_EQ(taken, 1);
}

static void each_ticket_is_drawn_once(void) {
    enum { EACH = 50 };
    void *words[MOST_RANKS];
    int drawn[MOST_RANKS * EACH] = {0};
    long *own = share(words, 2 * sizeof(long)), held = me + 1, last;
    for (int i = 0, ticket; i < EACH; i++) {
        ARMCI_Rmw(ARMCI_FETCH_AND_ADD, &ticket, words[0], 1, 0);
        CHECK(ticket >= 0 && ticket < ranks * EACH);
        drawn[ticket]++;
        ARMCI_Rmw(ARMCI_SWAP_LONG, &held, (long *)words[0] + 1, 0, 0);
    }
    armci_msg_igop(drawn, ranks * EACH, "+");
    for (int i = 0; i < ranks * EACH; i++) CHECK_EQ(drawn[i], 1);
    ARMCI_Rmw(ARMCI_FETCH_AND_ADD_LONG, &last, (long *)words[0] + 1, 0, 0);
    held = 1L << held;
    armci_msg_lgop(&held, 1, "+");
    CHECK_EQ(held + (1L << last), (2L << ranks) - 1);
    ARMCI_Free(own);
}

static void memory_is_found_and_used_again(void) {
    enum { N = 40 };
    static void *all[N][MOST_RANKS];
    for (int i = 0; i < N; i++) share(all[i], (me + i) % 4 ? 8 * (i + 1) : 0);
    for (int i = 0; i < N; i++) {
        CHECK_EQ(all[i][right] != NULL, (right + i) % 4 != 0);
        if (all[i][right]) ARMCI_PutValueInt(i, (int *)all[i][right] + 2 * i + 1, right);
    }
    ARMCI_Barrier();
    for (int turn = 0; turn < N; turn++) {
        int i = turn * 7 % N, *own = all[i][me];
        if (own) CHECK_EQ(own[2 * i + 1], i);
        CHECK_EQ(ARMCI_Free(own), 0);
    }
    CHECK_EQ(ARMCI_Malloc(all[0], me == 0 ? SIZED(1LL << 60, 1L << 30) : 64), FAIL);
    CHECK(ARMCI_Malloc_local(SIZED(1LL << 60, 1L << 30)) == NULL);
    CHECK_EQ(ARMCI_Put(NULL, NULL, 0, right), 0);
}

int main(void) {
    ARMCI_Init();
    learn_place();
    share(arrays, sizeof due);
    far = arrays[right];
    for (int round = 0; round < 27; round++) patches_move_as_a_plain_loop_does(round / 3, round % 3);
    long_accumulates_add_each_element_once();
    every_type_is_scaled();
    vectors_span_allocations();
    many_handles_complete_in_reverse();
    flags_and_notices_follow_their_data();
    each_ticket_is_drawn_once();
    memory_is_found_and_used_again();
    /* With memory allocated and no ARMCI_Finalize, the job still ends. */
    return 0;
}
