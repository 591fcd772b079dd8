/* POSIX threads: glibc's on the host, and the runtime's own on bare metal. */
// test: nodes=1 blackhole="skip='it starts threads'" sim="skip='it starts threads'"
// test: nodes=1 args=main_leaves prints="the last thread ends the program" blackhole="skip='it starts threads'" sim="skip='it starts threads'"
// test: nodes=1 args=overflow status=134 prints="its stack has overflowed" only=bare-metal because="glibc has a guard page" blackhole="skip='it starts threads'" sim="skip='it starts threads'"
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 200 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile intptr_t turn, total;
static __thread intptr_t own = -1;

static void run_all(void *(*function)(void *)) {
    pthread_t threads[THREADS];
    turn = total = 0;
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, function, (void *)i), 0);
    for (intptr_t i = 0; i < THREADS; i++) {
        void *result;
        CHECK(!pthread_equal(threads[i], pthread_self()));
        CHECK_EQ(pthread_join(threads[i], &result), 0);
        CHECK_EQ((intptr_t)result, i);
    }
}

/* It calls nothing while it waits, so on one core only the timer lets the others run. */
static void *spin_for_turns(void *argument) {
    static const int modes[THREADS] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    intptr_t me = (intptr_t)argument;
    double sum = 0;
    CHECK_EQ(own, -1);
    own = me, errno = (int)me;
    fesetround(modes[me]);
    for (int round = 0; round < 5; round++) {
        sum += 0.5 * (double)me;
        while (turn != round * THREADS + (THREADS - 1 - me)) continue;
        turn++;
    }
    CHECK(own == me && errno == me && fegetround() == modes[me] && sum == 2.5 * (double)me);
    return argument;
}

static void *add_under_the_mutex(void *argument) {
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_EQ(pthread_mutex_lock(&mutex), 0);
        intptr_t seen = total;
        if (round % 50 == 0) sched_yield();
        free(malloc(100));
        total = seen + 1;
        CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
    }
    pthread_exit(argument);
}

static void *wait_for_a_turn(void *argument) {
    pthread_mutex_lock(&mutex);
    while (turn != THREADS - 1 - (intptr_t)argument) CHECK_EQ(pthread_cond_wait(&changed, &mutex), 0);
    CHECK_EQ(pthread_mutex_trylock(&mutex), EBUSY);
    total = 10 * total + (intptr_t)argument, turn++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
    return argument;
}

static void *outlive(void *first) {
    CHECK_EQ(pthread_join(*(pthread_t *)first, NULL), 0);
    puts("the last thread ends the program");
    return NULL;
}

static void *overflow(void *argument) {
    volatile char frame[PTHREAD_STACK_MIN];
    for (size_t i = 0; i < sizeof frame; i++) frame[i] = 1;
    return argument;
}

int main(int argc, char **argv) {
    static pthread_t first, other;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK_EQ(pthread_attr_setstacksize(&attributes, 1), EINVAL);
    first = pthread_self();
    if (argc > 1 && strcmp(argv[1], "main_leaves") == 0) {
        CHECK_EQ(pthread_create(&other, &attributes, outlive, &first), 0);
        pthread_exit(NULL);
    }
    if (argc > 1) {
        pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
        pthread_create(&other, &attributes, overflow, NULL);
        return pthread_join(other, NULL);
    }
    CHECK_EQ(pthread_join(first, NULL), EDEADLK);
    run_all(spin_for_turns);
    run_all(add_under_the_mutex);
    CHECK_EQ(total, THREADS * ROUNDS);
    run_all(wait_for_a_turn);
    CHECK_EQ(total, 3210);
    CHECK(own == -1 && fegetround() == FE_TONEAREST);
    return pthread_cond_destroy(&changed) | pthread_mutex_destroy(&mutex);
}
