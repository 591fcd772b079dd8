/* A region can be destroyed although a peer that has used it is slow to let go of it.
 *
 * test: nodes=2 only=hosts because="only a peer on another machine has a lease"
 */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum { BYTES = 1 << 20 };

static unsigned char memory[BYTES];

/* Stops all threads of this process for two seconds, after a moment for its last packets to leave. */
static void stand_still(void) {
    pid_t self = getpid(), child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        usleep(100000);
        kill(self, SIGSTOP);
        sleep(2);
        _exit(kill(self, SIGCONT));
    }
    CHECK_EQ(waitpid(child, NULL, 0), child);
}

int main(void) {
    pami_memregion_t own, all[2];
    size_t registered;
    atomic_int done = 0;
    start();
    for (size_t i = 0; i < BYTES; i++) memory[i] = byte(me, i);
    OK(PAMI_Memregion_create(contexts[0], memory, BYTES, &registered, &own));
    pami_allgather_t exchange = {(char *)&own, PAMI_TYPE_BYTE, sizeof own, (char *)all, PAMI_TYPE_BYTE, sizeof own};
    collective(PAMI_XFER_ALLGATHER, (pami_collective_t){.xfer_allgather = exchange});
    if (me == 1) {
        pami_rma_t rma = {at(0, 0), {0}, BYTES, &done, count};
        OK(PAMI_Rget(contexts[0], &(pami_rget_simple_t){rma, {{&own, 0}, {&all[0], 0}}}));
        await(&done, 1);
    }
    barrier();
    if (me == 1) stand_still();
    else usleep(400000);
    OK(PAMI_Memregion_destroy(contexts[0], &own));
    for (size_t i = 0; i < BYTES; i++) CHECK_EQ(memory[i], byte(0, i));
    finish();
    return 0;
}
