/* Part of pami.h: active messages. */
#ifndef KERNEL_RMA_PAMI_MESSAGE_H
#define KERNEL_RMA_PAMI_MESSAGE_H

#include "base.h"

#if __has_include(<sys/uio.h>)
#include <sys/uio.h>
#else
struct iovec {
    void *iov_base;
    size_t iov_len;
};
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Binding, and the same on every task. */
typedef struct {
    unsigned multicontext : 2;
    unsigned long_header : 2;     /* disabled: a header fits the immediate limit */
    unsigned recv_contiguous : 2; /* enabled: a receive's type and offset are not read */
    unsigned recv_copy : 2;       /* enabled: a receive's data function is not read */
    unsigned recv_immediate : 2;  /* enabled: data always comes in place; disabled: never */
    unsigned consistency : 2;
    unsigned buffer_registered : 2;
    unsigned remote_async_progress : 2;
    unsigned use_rdma : 2;
    unsigned use_shmem : 2;
    unsigned queue_immediate : 2; /* disabled: an immediate send may give PAMI_EAGAIN */
} pami_dispatch_hint_t;

/* Advice for one operation. It changes nothing here. */
typedef struct {
    unsigned reserved0 : 12;
    unsigned buffer_registered : 2;
    unsigned remote_async_progress : 2;
    unsigned use_rdma : 2;
    unsigned use_shmem : 2;
    unsigned reserved1 : 2;
} pami_send_hint_t;

/* A handler fills this in to say where data goes. It starts as a plain copy with no callback. */
typedef struct {
    void *cookie;
    pami_event_function local_fn;
    void *addr;
    pami_type_t type;
    size_t offset;
    pami_data_function data_fn;
    void *data_cookie;
} pami_recv_t;

/* Either the data is at pipe_addr and recv is null, or the other way round. */
typedef void (*pami_dispatch_p2p_function)(pami_context_t context, void *cookie,
                                           const void *header_addr, size_t header_size,
                                           const void *pipe_addr, size_t data_size,
                                           pami_endpoint_t origin, pami_recv_t *recv);

/* The handlers of collectives that one member starts. Their pipe_addr is always null. */
typedef void (*pami_dispatch_ambroadcast_function)(
    pami_context_t context, void *cookie, const void *header_addr, size_t header_size,
    const void *pipe_addr, size_t data_size, pami_endpoint_t origin, pami_geometry_t geometry,
    pami_recv_t *recv);
typedef pami_dispatch_ambroadcast_function pami_dispatch_amscatter_function;
typedef void (*pami_dispatch_amgather_function)(
    pami_context_t context, void *cookie, const void *header_addr, size_t header_size,
    size_t data_size, pami_endpoint_t origin, pami_geometry_t geometry, pami_recv_t *send);
typedef void (*pami_dispatch_amreduce_function)(
    pami_context_t context, void *cookie, const void *header_addr, size_t header_size,
    size_t data_size, pami_endpoint_t origin, pami_geometry_t geometry, pami_data_function *op,
    pami_recv_t *send);

typedef union {
    pami_dispatch_p2p_function p2p;
    pami_dispatch_ambroadcast_function ambroadcast;
    pami_dispatch_amscatter_function amscatter;
    pami_dispatch_amgather_function amgather;
    pami_dispatch_amreduce_function amreduce;
} pami_dispatch_callback_function;

/* An id is set before this context sends to it. A message that arrives earlier waits. */
pami_result_t PAMI_Dispatch_set(pami_context_t context, size_t dispatch,
                                pami_dispatch_callback_function fn, void *cookie,
                                pami_dispatch_hint_t options);
pami_result_t PAMI_Dispatch_query(pami_context_t context, size_t dispatch,
                                  pami_configuration_t configuration[], size_t num_configs);
pami_result_t PAMI_Dispatch_update(pami_context_t context, size_t dispatch,
                                   pami_configuration_t configuration[], size_t num_configs);

typedef struct {
    struct iovec header;
    struct iovec data;
    size_t dispatch;
    pami_send_hint_t hints;
    pami_endpoint_t dest;
} pami_send_immediate_t;

typedef struct {
    void *cookie;
    pami_event_function local_fn;  /* the data may change */
    pami_event_function remote_fn; /* the handler has run, and the data has landed */
} pami_send_event_t;

typedef struct {
    pami_send_immediate_t send;
    pami_send_event_t events;
} pami_send_t;

typedef struct {
    pami_send_immediate_t send;
    pami_send_event_t events;
    struct {
        pami_type_t type;
        size_t offset;
        pami_data_function data_fn;
        void *data_cookie;
    } typed;
} pami_send_typed_t;

/* On return the header is free again, and after an immediate send the data too. What finds no room
 * is queued, and messages to one endpoint keep their order. */
pami_result_t PAMI_Send_immediate(pami_context_t context, pami_send_immediate_t *parameters);
pami_result_t PAMI_Send(pami_context_t context, pami_send_t *parameters);
pami_result_t PAMI_Send_typed(pami_context_t context, pami_send_typed_t *parameters);

#ifdef __cplusplus
}
#endif

#endif
