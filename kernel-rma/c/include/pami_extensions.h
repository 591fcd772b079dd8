/* The types of what PAMI_Extension_symbol finds. Most programs declare these for themselves, so
 * pami.h does not include this file. */
#ifndef KERNEL_RMA_PAMI_EXTENSIONS_H
#define KERNEL_RMA_PAMI_EXTENSIONS_H

#include <pami.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- "EXT_async_progress": a thread or a second core advances a context, under its lock ---- */

/* All three mean the same here. */
typedef enum {
    PAMIX_ASYNC_ALL = 0,
    PAMIX_ASYNC_RECV_INTERRUPT = 1,
    PAMIX_ASYNC_TIMER = 2,
    PAMIX_ASYNC_EXT = 1000
} pamix_async_t;

/* For PAMI_Client_query. It is 1: progress that has been enabled is never suspended. */
#define PAMIX_CLIENT_ASYNC_GUARANTEE 1016

typedef void (*pamix_async_function)(pami_context_t context, void *cookie);

/* "register". A progress_fn is called in place of an advance, and takes the lock itself. */
typedef pami_result_t (*async_progress_register_function)(pami_context_t context,
                                                          pamix_async_function progress_fn,
                                                          pamix_async_function suspend_fn,
                                                          pamix_async_function resume_fn,
                                                          void *cookie);
/* "enable" and "disable" */
typedef pami_result_t (*async_progress_enable_function)(pami_context_t context, pamix_async_t kind);
typedef pami_result_t (*async_progress_disable_function)(pami_context_t context, pamix_async_t kind);

/* ---- "EXT_torus_network": the shape of the job ---- */

/* Each array has dims entries. */
typedef struct pami_extension_torus_information {
    size_t dims;
    size_t *coord; /* where this task is */
    size_t *size;
    size_t *torus; /* 1 where the dimension wraps round */
} pami_extension_torus_information_t;

/* "information", "task2torus" and "torus2task" */
typedef const pami_extension_torus_information_t *(*pami_extension_torus_information_fn)(void);
typedef pami_result_t (*pami_extension_torus_task2torus_fn)(pami_task_t task, size_t coord[]);
typedef pami_result_t (*pami_extension_torus_torus2task_fn)(size_t coord[], pami_task_t *task);

#ifdef __cplusplus
}
#endif

#endif
