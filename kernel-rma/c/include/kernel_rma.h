/* What kernel-rma offers to a C program beside the four interfaces. */
#ifndef KERNEL_RMA_H
#define KERNEL_RMA_H

#ifdef __cplusplus
extern "C" {
#endif

/* Has a thread or a second core serve this node's peers, whatever the program does, until the last
 * interface is finalised. Gives 0, or -1 if no interface is initialised or nothing can be started.
 * Setting RMA_ASYNC_PROGRESS=1 in the environment does the same at initialisation. */
int rma_start_progress(void);

#ifdef __cplusplus
}
#endif

#endif
