/* Part of pami.h: put, get, read-modify-write and fences. */
#ifndef KERNEL_RMA_PAMI_RMA_H
#define KERNEL_RMA_PAMI_RMA_H

#include "message.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    pami_endpoint_t dest;
    pami_send_hint_t hints;
    size_t bytes;
    void *cookie;
    pami_event_function done_fn; /* the local buffer is free, or has its data */
} pami_rma_t;

typedef struct {
    pami_event_function rdone_fn; /* the data has landed */
} pami_rma_put_t;

typedef struct {
    pami_type_t local;
    pami_type_t remote;
} pami_rma_typed_t;

/* ---- By address: all memory of every task can be named ---- */

typedef struct {
    void *local;
    void *remote;
} pami_rma_addr_t;

typedef struct {
    pami_rma_t rma;
    pami_rma_addr_t addr;
    pami_rma_put_t put;
} pami_put_simple_t;

typedef struct {
    pami_rma_t rma;
    pami_rma_addr_t addr;
    pami_rma_typed_t type;
    pami_rma_put_t put;
} pami_put_typed_t;

typedef struct {
    pami_rma_t rma;
    pami_rma_addr_t addr;
} pami_get_simple_t;

typedef struct {
    pami_rma_t rma;
    pami_rma_addr_t addr;
    pami_rma_typed_t type;
} pami_get_typed_t;

pami_result_t PAMI_Put(pami_context_t context, pami_put_simple_t *parameters);
pami_result_t PAMI_Put_typed(pami_context_t context, pami_put_typed_t *parameters);
pami_result_t PAMI_Get(pami_context_t context, pami_get_simple_t *parameters);
pami_result_t PAMI_Get_typed(pami_context_t context, pami_get_typed_t *parameters);

/* ---- By region ---- */

/* Its bytes may be copied, and sent to other tasks. */
typedef uintptr_t pami_memregion_t[PAMI_CLIENT_MEMREGION_SIZE_STATIC / sizeof(uintptr_t)];

/* A region is registered whole or not at all, and serves every context of the task. */
pami_result_t PAMI_Memregion_create(pami_context_t context, void *address, size_t bytes_in,
                                    size_t *bytes_out, pami_memregion_t *memregion);
pami_result_t PAMI_Memregion_destroy(pami_context_t context, pami_memregion_t *memregion);

typedef struct {
    pami_memregion_t *mr;
    size_t offset;
} pami_rma_mr_t;

typedef struct {
    pami_rma_mr_t local;
    pami_rma_mr_t remote;
} pami_rdma_t;

typedef struct {
    pami_rma_t rma;
    pami_rdma_t rdma;
    pami_rma_put_t put;
} pami_rput_simple_t;

typedef struct {
    pami_rma_t rma;
    pami_rdma_t rdma;
    pami_rma_typed_t type;
    pami_rma_put_t put;
} pami_rput_typed_t;

typedef struct {
    pami_rma_t rma;
    pami_rdma_t rdma;
} pami_rget_simple_t;

typedef struct {
    pami_rma_t rma;
    pami_rdma_t rdma;
    pami_rma_typed_t type;
} pami_rget_typed_t;

pami_result_t PAMI_Rput(pami_context_t context, pami_rput_simple_t *parameters);
pami_result_t PAMI_Rput_typed(pami_context_t context, pami_rput_typed_t *parameters);
pami_result_t PAMI_Rget(pami_context_t context, pami_rget_simple_t *parameters);
pami_result_t PAMI_Rget_typed(pami_context_t context, pami_rget_typed_t *parameters);

/* ---- Read-modify-write ---- */

/* Bit 0 fetches, bit 1 makes the change depend on a comparison, and the rest names the change. */
typedef enum {
    PAMI_ATOMIC_FETCH = 1,
    PAMI_ATOMIC_COMPARE = 2,
    PAMI_ATOMIC_SET = 4,
    PAMI_ATOMIC_FETCH_SET = 5,
    PAMI_ATOMIC_COMPARE_SET = 6,
    PAMI_ATOMIC_FETCH_COMPARE_SET = 7,
    PAMI_ATOMIC_ADD = 8,
    PAMI_ATOMIC_FETCH_ADD = 9,
    PAMI_ATOMIC_COMPARE_ADD = 10,
    PAMI_ATOMIC_FETCH_COMPARE_ADD = 11,
    PAMI_ATOMIC_OR = 12,
    PAMI_ATOMIC_FETCH_OR = 13,
    PAMI_ATOMIC_COMPARE_OR = 14,
    PAMI_ATOMIC_FETCH_COMPARE_OR = 15,
    PAMI_ATOMIC_AND = 16,
    PAMI_ATOMIC_FETCH_AND = 17,
    PAMI_ATOMIC_COMPARE_AND = 18,
    PAMI_ATOMIC_FETCH_COMPARE_AND = 19,
    PAMI_ATOMIC_XOR = 20,
    PAMI_ATOMIC_FETCH_XOR = 21,
    PAMI_ATOMIC_COMPARE_XOR = 22,
    PAMI_ATOMIC_FETCH_COMPARE_XOR = 23
} pami_atomic_t;

typedef struct {
    pami_endpoint_t dest;
    pami_send_hint_t hints;
    void *cookie;
    pami_event_function done_fn;
    void *local; /* gets the old value */
    void *remote;
    void *value;
    void *test;
    pami_atomic_t operation;
    pami_type_t type; /* an integer of 4 or 8 bytes */
} pami_rmw_t;

pami_result_t PAMI_Rmw(pami_context_t context, pami_rmw_t *parameters);

/* ---- Fences ---- */

/* These two only check that they alternate: a fence works outside them too. */
pami_result_t PAMI_Fence_begin(pami_context_t context);
pami_result_t PAMI_Fence_end(pami_context_t context);

/* fn runs once the context's earlier sends, puts, gets and atomics are complete at their targets. It
 * is given the first failure that no other callback has had. */
pami_result_t PAMI_Fence_all(pami_context_t context, pami_event_function fn, void *cookie);
pami_result_t PAMI_Fence_endpoint(pami_context_t context, pami_event_function fn, void *cookie,
                                  pami_endpoint_t target);

#ifdef __cplusplus
}
#endif

#endif
