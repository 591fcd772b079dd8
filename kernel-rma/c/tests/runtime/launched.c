/* What a C program gets from its launcher: streams, signals, and the time to save its results. The
   runner's `c/launched.rs` runs the modes that need input or a signal. */
// test: nodes=3 args=return status=3 prints="rank 0 has saved" prints="rank 2 has saved"
// test: nodes=3 args=_exit status=3 prints="rank 0 has saved" prints="rank 2 has saved" one-host="mpiexec ends a job whose rank leaves without a word"
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

#include "check.h"

static volatile sig_atomic_t caught;

static void note(int number)
{
    caught = number;
}

/* Reports each signal. It waits for the first in a loop that makes no call, and then asleep. */
static void await_signals(int rank)
{
    struct sigaction action = {.sa_handler = note};
    CHECK(signal(SIGUSR1, note) != SIG_ERR && signal(SIGUSR2, note) != SIG_ERR);
    CHECK_EQ(sigaction(SIGTERM, &action, NULL), 0);
    puts("ready");
    while (!caught) {}
    while (caught != SIGTERM) {
        int number = caught;
        if (number == 0) {
            usleep(100000);
            continue;
        }
        caught = 0;
        puts(number == SIGUSR1 ? "USR1" : "USR2");
    }
    usleep(300000);
    printf("rank %d has saved\n", rank);
}

static void copy(void)
{
    char block[1000];
    for (size_t count; (count = fread(block, 1, sizeof block, stdin)) > 0;)
        CHECK_EQ(fwrite(block, 1, count, stdout), count);
    CHECK(feof(stdin) && !ferror(stdin));
    fputs("copied\n", stderr);
}

static void copy_descriptors(void)
{
    static char block[10000];
    for (ssize_t count; (count = read(fileno(stdin), block, sizeof block)) != 0;)
        CHECK(count > 0 && write(STDOUT_FILENO, block, count) == count);
    CHECK_EQ(write(STDERR_FILENO, "copied\n", 7), 7);
}

static void prompt(void)
{
    int number;
    printf("number? ");
    fflush(stdout);
    CHECK_EQ(scanf("%d", &number), 1);
    printf("%d\n", 2 * number);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "signals"))
        await_signals(rank);
    if (!strcmp(argv[1], "copy"))
        copy();
    if (!strcmp(argv[1], "descriptors"))
        copy_descriptors();
    if (!strcmp(argv[1], "prompt") && rank == 0)
        prompt();
    MPI_Finalize();

    if (!strcmp(argv[1], "return") || !strcmp(argv[1], "_exit")) {
        if (rank == 1 && !strcmp(argv[1], "_exit"))
            _exit(3);
        if (rank == 1)
            return 3;
        usleep(500000);
        printf("rank %d has saved\n", rank);
    }
    return 0;
}
