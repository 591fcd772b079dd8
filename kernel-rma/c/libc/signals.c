/* Signal handlers, for `raise` and for the signals that the launcher passes on.

   Nothing interrupts a node for a signal. So once the program catches one, the timer's tick looks for
   it, and runs the handler on the thread that it has interrupted. */
#include "node.h"

#include <signal.h>
#include <unistd.h>

typedef void (*handler_function)(int);

static const int from_launcher[] = {SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
enum { FROM_LAUNCHER = sizeof from_launcher / sizeof *from_launcher };

/* All zero is SIG_DFL. */
static struct sigaction actions[NSIG];

__thread volatile unsigned __rma_handlers_run;

/* A mask and flags are only kept: no handler of the launcher's signals interrupts another. */
WEAK int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number <= 0 || number >= NSIG || (action != NULL && (number == SIGKILL || number == SIGSTOP)))
        return fail(EINVAL);
    struct sigaction before = actions[number];
    for (size_t i = 0; i < FROM_LAUNCHER; i++) {
        /* Only the first core has the timer. */
        if (action != NULL && number == from_launcher[i] && !__rma_on_first_core())
            return fail(EPERM);
    }
    if (action != NULL)
        actions[number] = *action;
    for (size_t i = 0; i < FROM_LAUNCHER; i++) {
        int caught = actions[from_launcher[i]].sa_handler != SIG_DFL;
        if (caught && __rma_on_first_core())
            __rma_start_ticks();
        __rma_catch_signal(i, caught);
    }
    if (old != NULL)
        *old = before;
    return 0;
}

/* As on Linux, the handler stays after it has run. */
WEAK handler_function signal(int number, handler_function handler)
{
    struct sigaction action = {.sa_handler = handler}, old;
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

WEAK int raise(int number)
{
    if (number < 0 || number >= NSIG)
        return fail(EINVAL);
    handler_function handler = actions[number].sa_handler;
    if (handler == SIG_DFL)
        return kill(getpid(), number);
    if (handler != SIG_IGN) {
        handler(number);
        __rma_handlers_run++;
    }
    return 0;
}

void __rma_deliver_signals(void)
{
    for (size_t i = 0; i < FROM_LAUNCHER; i++) {
        if (__rma_take_signal(i))
            raise(from_launcher[i]);
    }
}
