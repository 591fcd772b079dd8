/* What ordinary programs expect of the C library, with the same results on every target. */
// test: nodes=2 args="one 'two words' ''" options="-x GREETING=a=b,c -x EMPTY=" prints="[1] 2.50 -7 text" prints="[0] written" prints="[1] destructor" blackhole="skip='its arrays overflow a stack of 128 KiB'"
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static int constructed;
static __thread int initialised = 42;
static __thread _Alignas(64) char cleared[100];

__attribute__((constructor)) static void construct(void)
{
    constructed = 7;
}

__attribute__((destructor)) static void destruct(void)
{
    puts("destructor");
}

static void memory(void)
{
    volatile size_t huge = SIZE_MAX / 2;
    errno = 0;
    void *volatile refused = malloc(huge);
    CHECK(refused == NULL && errno == ENOMEM);
    CHECK((refused = calloc(huge, 4)) == NULL);

    unsigned char *block = NULL;
    for (size_t size = 1, filled = 0; size <= 1 << 20; size *= 4) {
        CHECK((block = realloc(block, size)) != NULL);
        for (size_t i = 0; i < filled; i++)
            CHECK_EQ(block[i], i % 251);
        for (; filled < size; filled++)
            block[filled] = filled % 251;
    }
    free(block);
    CHECK((block = calloc(1000, 1000)) != NULL);
    for (size_t i = 0; i < 1000 * 1000; i += 97)
        CHECK_EQ(block[i], 0);
    free(block);

    for (size_t align = 8; align <= 1 << 16; align *= 2) {
        void *volatile first = memalign(align, 100), *second = NULL;
        CHECK_EQ(posix_memalign(&second, align, 100), 0);
        CHECK(first != NULL && ((uintptr_t)first | (uintptr_t)second) % align == 0);
        free(first);
        free(second);
    }
    void *unset;
    CHECK_EQ(posix_memalign(&unset, 24, 1), EINVAL);

    /* Far more in all than a node has. */
    for (int round = 0; round < 100; round++) {
        void *volatile large = malloc(SIZED(64 << 20, 4 << 20) + round * 4096);
        CHECK(large != NULL);
        free(large);
    }
}

static long long microseconds(void)
{
    struct timespec now;
    CHECK_EQ(clock_gettime(CLOCK_MONOTONIC, &now), 0);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static void clocks(void)
{
    struct timeval before, after;
    long long start = microseconds();
    CHECK_EQ(gettimeofday(&before, NULL), 0);
    CHECK_EQ(usleep(20000), 0);
    CHECK_EQ(nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL), 0);
    CHECK_EQ(gettimeofday(&after, NULL), 0);
    CHECK(microseconds() - start >= 30000);
    CHECK((after.tv_sec - before.tv_sec) * 1000000LL + after.tv_usec - before.tv_usec >= 30000);
    CHECK(time(NULL) >= before.tv_sec);
    for (clock_t first = clock(); clock() == first;)
        CHECK(first != (clock_t)-1);
    CHECK(nanosleep(&(struct timespec){.tv_nsec = -1}, NULL) == -1 && errno == EINVAL);
}

static int deep_frame(void)
{
    volatile char frame[SIZED(4 << 20, 256 << 10)];
    frame[0] = 1;
    frame[sizeof frame - 1] = 2;
    return frame[0] + frame[sizeof frame - 1];
}

int main(int argc, char **argv)
{
    CHECK(argc == 4 && strstr(argv[0], "libc") != NULL && argv[4] == NULL);
    CHECK(!strcmp(argv[1], "one") && !strcmp(argv[2], "two words") && !strcmp(argv[3], ""));
    CHECK(!strcmp(getenv("GREETING"), "a=b,c") && !strcmp(getenv("EMPTY"), ""));
    CHECK(getenv("GREET") == NULL);
    CHECK(setenv("NEW", "value", 1) == 0 && !strcmp(getenv("NEW"), "value"));

    char *volatile thread_local_bytes = cleared;
    CHECK(constructed == 7 && *(volatile int *)&initialised == 42);
    CHECK((uintptr_t)thread_local_bytes % 64 == 0 && thread_local_bytes[99] == 0);
    CHECK(fopen("/no/such/file", "r") == NULL && errno == ENOENT);
    CHECK_EQ(getchar(), EOF);
    volatile double hundred = 100;
    CHECK(fabs(pow(hundred, 1.5) - 1000) < 1e-9 && (long double)hundred / 8 == 12.5L);
    CHECK_EQ(deep_frame(), 3);
    memory();
    clocks();

    printf("%.2f %lld %s\n", hundred / 40, -7LL, "text");
    CHECK(fflush(NULL) == 0 && fflush(stdout) == 0);
    CHECK_EQ(write(STDOUT_FILENO, "written\n", 8), 8);
    return 0;
}
