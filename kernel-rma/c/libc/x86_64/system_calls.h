#ifndef SYSTEM_CALLS_H
#define SYSTEM_CALLS_H

/* Has the calling core's `syscall` instruction lead to system_calls.c. */
void __rma_accept_system_calls(void);

#endif
