/* Every verb in every shape, blocking and not, to a segment and to memory that is not one. */
// test: nodes=3,1
#include <a1.h>

#include "common.h"

enum { WORDS = 40000, PIECES = 50 };

static int32_t local[WORDS], expected[WORDS];
static A1_handle_t handle;

static int32_t value(int rank, int index)
{
    return rank * 1000000 + index + 1;
}

/* Where word `index` of a transfer lies, in words, with these strides in bytes. */
static int locate(int index, int levels, const int *counts, const int *strides)
{
    int row = counts[0] / 4, offset = index % row;
    index /= row;
    for (int level = 0; level < levels; level++) {
        offset += index % counts[level + 1] * strides[level] / 4;
        index /= counts[level + 1];
    }
    return offset;
}

enum form { ROW, STRIDED, LISTS };
enum verb { PUT, GET, ACC };

struct shape {
    enum form form;
    int levels, counts[5], from[4], to[4];
};

#define EITHER(name, ...) (blocking ? A1_##name(next, __VA_ARGS__) : A1_Nb##name(next, __VA_ARGS__, handle))
#define EACH_VERB(suffix, ...)                                                                    \
    (verb == PUT   ? EITHER(Put##suffix, __VA_ARGS__)                                             \
     : verb == GET ? EITHER(Get##suffix, __VA_ARGS__)                                             \
                   : EITHER(PutAcc##suffix, __VA_ARGS__, A1_INT32, &scale))

static int issue(enum verb verb, int blocking, struct shape s, char *source, char *dest)
{
    int32_t scale = -3;
    if (s.form == ROW)
        return EACH_VERB(, source, dest, s.counts[0]);
    if (s.form == STRIDED)
        return EACH_VERB(S, s.levels, s.counts, source, s.from, dest, s.to);
    void *sources[PIECES], *dests[PIECES];
    for (int i = 0; i < PIECES; i++) {
        sources[i] = source + i * s.from[0];
        dests[i] = dest + i * s.to[0];
    }
    A1_iov_t lists[] = {{sources + 7, dests + 7, s.counts[0], PIECES - 7},
                        {NULL, NULL, 8, 0},
                        {sources, dests, s.counts[0], 7}};
    return EACH_VERB(V, lists, 3);
}

static void check(enum verb verb, int blocking, struct shape s, int32_t *own, int32_t *far)
{
    int words = s.counts[0] / 4;
    for (int level = 0; level < s.levels; level++)
        words *= s.counts[level + 1];
    int32_t *read = verb == GET ? own : local, *written = verb == GET ? local : own;
    for (int i = 0; i < WORDS; i++) {
        read[i] = value(me, i);
        written[i] = expected[i] = -i;
    }
    for (int i = 0; i < words; i++) {
        int32_t moved = value(verb == GET ? next : previous, locate(i, s.levels, s.counts, s.from));
        int32_t *place = &expected[locate(i, s.levels, s.counts, s.to)];
        *place = verb == ACC ? *place - 3 * moved : moved;
    }
    OK(A1_Barrier_group(ALL));
    char *near = (char *)local, *there = (char *)far;
    OK(issue(verb, blocking, s, verb == GET ? there : near, verb == GET ? near : there));
    if (!blocking)
        OK(A1_Wait_handle(handle));
    if (verb != GET) {
        /* The source is free again. */
        memset(local, 0x55, sizeof local);
        OK(A1_AllFence());
    }
    for (int i = 0; i < WORDS; i++)
        CHECK_EQ(written[i], expected[i]);
    OK(A1_Barrier_group(ALL));
}

#define CHECK_SCALED(C, TYPE)                                                                     \
    do {                                                                                          \
        C *sums = segment(3 * sizeof(C)), terms[] = {1, 2, me}, scale = 3;                        \
        OK(A1_PutAcc(0, terms, sums, sizeof terms, TYPE, &scale));                                \
        OK(A1_Sync_group(ALL));                                                                   \
        OK(A1_Get(0, sums, terms, sizeof terms));                                                 \
        CHECK(terms[1] == (C)(6 * ranks) && terms[2] == (C)(3 * ranks * (ranks - 1) / 2));        \
        OK(A1_Release_segments(ALL, sums));                                                       \
        OK(A1_Free_segment(sums));                                                                \
    } while (0)

static void modify(void)
{
    uint64_t *word = segment(8), operand = 3 << me, all = 0;
    void *source = &operand, *dest = word;
    OK(A1_PutModV(0, &(A1_iov_t){&source, &dest, 8, 1}, 1, A1_BXOR, A1_UINT64));
    OK(A1_AllFence());
    for (int rank = 0; rank < ranks; rank++)
        all ^= 3 << rank;
    CHECK_EQ(*word, me == 0 ? all : 0);
}

int main(void)
{
    static const struct shape shapes[] = {
        {ROW, 0, {4}, {0}, {0}},
        {ROW, 0, {4 * (WORDS - 1)}, {0}, {0}},
        {STRIDED, 1, {12, 500}, {16}, {40}},
        {STRIDED, 4, {8, 3, 4, 2, 5}, {8, 32, 160, 400}, {12, 40, 200, 1000}},
        {STRIDED, 2, {8, 0, 4}, {8, 32}, {8, 32}},
        {LISTS, 1, {20, PIECES}, {24}, {100}},
    };
    start();
    OK(A1_Allocate_handle(&handle));
    int32_t *shared = segment(sizeof local), *plain = malloc(sizeof local);
    int32_t *far = address_at(next, plain);
    for (unsigned i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        for (enum verb verb = PUT; verb <= ACC; verb++) {
            for (int blocking = 0; blocking < 2; blocking++) {
                check(verb, blocking, shapes[i], shared, shared);
                check(verb, blocking, shapes[i], plain, far);
            }
        }
    }
    CHECK_SCALED(int64_t, A1_INT64);
    CHECK_SCALED(uint32_t, A1_UINT32);
    CHECK_SCALED(uint64_t, A1_UINT64);
    CHECK_SCALED(float, A1_FLOAT);
    CHECK_SCALED(double, A1_DOUBLE);
    modify();
    OK(A1_Finalize());
    return 0;
}
