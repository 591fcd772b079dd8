/* Part of pami.h: clients, endpoints, contexts and extensions. */
#ifndef KERNEL_RMA_PAMI_CONTEXT_H
#define KERNEL_RMA_PAMI_CONTEXT_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Every task creates the same clients in the same order, and waits for the others in doing so. */
pami_result_t PAMI_Client_create(const char *name, pami_client_t *client,
                                 pami_configuration_t configuration[], size_t num_configs);
pami_result_t PAMI_Client_destroy(pami_client_t *client);
pami_result_t PAMI_Client_query(pami_client_t client, pami_configuration_t configuration[],
                                size_t num_configs);
/* The attributes of clients, contexts and dispatch ids are all read-only: naming one is invalid. */
pami_result_t PAMI_Client_update(pami_client_t client, pami_configuration_t configuration[],
                                 size_t num_configs);

pami_result_t PAMI_Endpoint_create(pami_client_t client, pami_task_t task, size_t offset,
                                   pami_endpoint_t *endpoint);
pami_result_t PAMI_Endpoint_query(pami_endpoint_t endpoint, pami_task_t *task, size_t *offset);

/* The new contexts get the client's lowest free offsets. */
pami_result_t PAMI_Context_createv(pami_client_t client, pami_configuration_t configuration[],
                                   size_t num_configs, pami_context_t contexts[], size_t count);
pami_result_t PAMI_Context_destroyv(pami_context_t contexts[], size_t count);
pami_result_t PAMI_Context_query(pami_context_t context, pami_configuration_t configuration[],
                                 size_t num_configs);
pami_result_t PAMI_Context_update(pami_context_t context, pami_configuration_t configuration[],
                                  size_t num_configs);

/* Each polls until something happens, or else maximum times and gives PAMI_EAGAIN. */
pami_result_t PAMI_Context_advance(pami_context_t context, size_t maximum);
pami_result_t PAMI_Context_advancev(pami_context_t contexts[], size_t count, size_t maximum);
pami_result_t PAMI_Context_trylock_advancev(pami_context_t contexts[], size_t count,
                                            size_t maximum);

/* The lock is not recursive. */
pami_result_t PAMI_Context_lock(pami_context_t context);
pami_result_t PAMI_Context_trylock(pami_context_t context);
pami_result_t PAMI_Context_unlock(pami_context_t context);

/* Runs in each advance for as long as it gives PAMI_EAGAIN. */
typedef pami_result_t (*pami_work_function)(pami_context_t context, void *cookie);
typedef uintptr_t pami_work_t[PAMI_WORK_SIZE_STATIC / sizeof(uintptr_t)];

/* Any thread may post, without the lock. The work object is in use until fn's last call begins. */
pami_result_t PAMI_Context_post(pami_context_t context, pami_work_t *work, pami_work_function fn,
                                void *cookie);

/* pami_extensions.h describes these two. */
#define __pami_extension_async_progress__
#define __pami_extension_torus_network__

/* The client may be null. */
pami_result_t PAMI_Extension_open(pami_client_t client, const char *name,
                                  pami_extension_t *extension);
pami_result_t PAMI_Extension_close(pami_extension_t extension);
void *PAMI_Extension_symbol(pami_extension_t extension, const char *name);

#ifdef __cplusplus
}
#endif

#endif
