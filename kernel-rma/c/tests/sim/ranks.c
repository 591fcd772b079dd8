/* Each simulated rank is a whole program: it has its own statics and C library, lives in virtual time,
   and the unit reaches all of its memory. The runner's `c/simulated.rs` runs further modes. */
// test: nodes=4 args="-a -b 7 private" prints="[0] a b" prints="[3] a b" prints="[2] unfinished" only=sim because="it tests the simulator"
// test: nodes=2 args=time only=sim because="it tests the simulator"
// test: nodes=2 args=flags only=sim because="it tests the simulator"
// test: nodes=2 args=flags options="--fault scattered-pages" only=sim because="it tests the simulator"
// test: nodes=2 args=reuse options="--fault late-buffers" prints="[1] got 2" only=sim because="it tests the simulator"
// test: nodes=2 args=fork only=sim because="it tests the simulator"
// test: nodes=2 args=probes only=sim because="it tests the simulator"
// test: nodes=3 args=exit status=7 prints="[1] last words" prints="rank 1 failed (exit status: 7)" only=sim because="it tests the simulator"
// test: nodes=3 args=abort status=134 prints="rank 1 failed (signal: 6 (SIGABRT))" only=sim because="it tests the simulator"
// test: nodes=3 args=crash status=139 prints="rank 1 failed (signal: 11 (SIGSEGV))" only=sim because="it tests the simulator"
// test: nodes=2 args=wait options="--fault 'kill 1 at 1ms'" status=1 prints="rank 0: MPI_Recv: MPI_ERR_PROC_ABORTED" only=sim because="it tests the simulator"
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../mpi/common.h"

static int constructions;
static char large[1 << 30];
static __thread int thread_local;

__attribute__((constructor)) static void construct(void)
{
    constructions++;
}

/* Every rank is half-way through each of these when the others run. */
static void private_state(void)
{
    char words[] = "one two", stack[4 << 20];
    volatile char *deep = stack;
    srand(rank + 1);
    int first = rand(), second = rand();
    srand(rank + 1);
    CHECK(rand() == first && strtok(words, " ") == words);
    large[rank] = large[sizeof large - 1] = deep[0] = thread_local = rank + 1;
    CHECK_EQ(setenv("OWN", rank % 2 ? "odd" : "even", 1), 0);
    printf("a ");
    fflush(stdout);
    errno = 1000 + rank;
    MPI_Barrier(WORLD);

    CHECK_EQ(errno, 1000 + rank);
    CHECK(rand() == second && strtok(NULL, " ") == words + 4 && constructions == 1);
    CHECK(large[sizeof large - 1] == rank + 1 && deep[0] == rank + 1 && thread_local == rank + 1);
    EACH(i, size) CHECK_EQ(large[i], i == rank ? rank + 1 : 0);
    CHECK(!strcmp(getenv("OWN"), rank % 2 ? "odd" : "even"));
    CHECK_EQ(atoi(getenv("KERNEL_RMA_RANK")), rank);
    printf("b\nunfinished");
}

static void virtual_time(void)
{
    CHECK(time(NULL) == 0 && MPI_Wtime() < 1e-3);
    CHECK_EQ(sleep(3), 0);
    CHECK(time(NULL) == 3 && clock() / CLOCKS_PER_SEC == 3);
    CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){4, 5000}, NULL), 0);
    double start = MPI_Wtime();
    CHECK(start >= 4.000005 && start < 4.000006);
    /* One to a few blocks a round, at a nanosecond each. */
    for (volatile int i = 0; i < 1000000; i++) {}
    double span = MPI_Wtime() - start;
    CHECK(span > 0.99e-3 && span < 4e-3);
    while (MPI_Wtime() < 100) {}
}

/* Rank 1 makes no call while it waits, so only its unit can set the flag. */
static void await_flag(volatile int *flag)
{
    MPI_Win win;
    int one = 1;
    *flag = 0;
    MPI_Win_create((void *)flag, sizeof *flag, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        usleep(1000);
        MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Win_flush(1, win);
    }
    long spins = 0;
    while (rank == 1 && !*flag)
        spins++;
    printf("%ld spins until %.9f, at %p\n", spins, MPI_Wtime(), (void *)flag);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void flags(void)
{
    static int in_statics;
    int on_stack, *from_malloc = malloc(sizeof(int)), *from_mpi;
    MPI_Alloc_mem(sizeof(int), MPI_INFO_NULL, &from_mpi);
    int *places[] = {&in_statics, &on_stack, from_malloc, from_mpi};
    EACH(i, 4) await_flag(places[i]);
}

/* A wrong program, which changes a put's source too soon. */
static void reuse(void)
{
    int *word, source = 1;
    MPI_Win win;
    MPI_Win_allocate(sizeof *word, 1, MPI_INFO_NULL, WORLD, &word, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&source, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win);
    source = 2;
    MPI_Win_fence(0, win);
    printf("got %d\n", *word);
    MPI_Win_free(&win);
}

/* The child computes and sleeps, which must not pass for the rank's doing. */
static void fork_a_child(void)
{
    int status;
    double before = MPI_Wtime();
    pid_t child = fork();
    if (child == 0) {
        for (volatile int i = 0; i < 1000000; i++) {}
        usleep(1000);
        exit(5);
    }
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 5);
    CHECK(MPI_Wtime() - before < 1e-4);
}

/* A loop that probes in vain, and has an end of its own, is no hang. */
static void probes(void)
{
    int found = 0;
    for (int i = 0; rank == 0 && i < 1000000 && !found; i++)
        MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

/* The order of arrival depends on the seed. */
static void race(void)
{
    int from;
    if (rank != 0)
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 1; rank == 0 && i < size; i++) {
        MPI_Recv(&from, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        printf("from %d\n", from);
    }
}

int main(int argc, char **argv)
{
    int options = 0;
    volatile int *volatile nowhere = NULL;
    start();
    for (int letter; (letter = getopt(argc, argv, "ab:")) != -1; MPI_Barrier(WORLD))
        options += letter == 'a' ? 100 : atoi(optarg);
    const char *mode = argv[optind];
    if (!strcmp(mode, "private")) {
        CHECK_EQ(options, 107);
        private_state();
    }
    if (!strcmp(mode, "time"))
        virtual_time();
    if (!strcmp(mode, "flags") || !strcmp(mode, "replay"))
        flags();
    if (!strcmp(mode, "replay"))
        race();
    if (!strcmp(mode, "reuse"))
        reuse();
    if (!strcmp(mode, "fork"))
        fork_a_child();
    if (!strcmp(mode, "probes"))
        probes();
    if (!strcmp(mode, "wait"))
        MPI_Recv(&options, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1 && !strcmp(mode, "exit")) {
        printf("last words");
        exit(7);
    }
    if (rank == 1 && !strcmp(mode, "abort"))
        abort();
    if (rank == 1 && !strcmp(mode, "crash"))
        *nowhere = 1;
    return MPI_Finalize();
}
