/* Part of pami.h: collectives. */
#ifndef KERNEL_RMA_PAMI_COLLECTIVE_H
#define KERNEL_RMA_PAMI_COLLECTIVE_H

#include "geometry.h"
#include "message.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Counts are in items of the type, and displacements in its extent. The two buffers may overlap. */

/* C has no empty structure. Nothing reads this member. */
typedef struct {
    char unused;
} pami_barrier_t;

typedef struct {
    pami_endpoint_t root;
    char *buf;
    pami_type_t type;
    size_t typecount;
} pami_broadcast_t;

typedef struct {
    pami_endpoint_t root;
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
    pami_data_function op;
    void *data_cookie;
    int commutative;
} pami_reduce_t;

typedef struct {
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
    pami_data_function op;
    void *data_cookie;
    int commutative;
} pami_allreduce_t;

typedef struct {
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
    pami_data_function op;
    void *data_cookie;
    int exclusive;
} pami_scan_t;

typedef struct {
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t *rcounts;
    pami_data_function op;
    void *data_cookie;
    int commutative;
} pami_reduce_scatter_t;

typedef struct {
    pami_endpoint_t root;
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
} pami_gather_t;

typedef struct {
    pami_endpoint_t root;
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t *rtypecounts, *rdispls;
} pami_gatherv_t;

typedef struct {
    pami_endpoint_t root;
    char *sndbuf;
    pami_type_t stype;
    int stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    int *rtypecounts, *rdispls;
} pami_gatherv_int_t;

typedef struct {
    pami_endpoint_t root;
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
} pami_scatter_t;

typedef struct {
    pami_endpoint_t root;
    char *sndbuf;
    pami_type_t stype;
    size_t *stypecounts, *sdispls;
    char *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
} pami_scatterv_t;

typedef struct {
    pami_endpoint_t root;
    char *sndbuf;
    pami_type_t stype;
    int *stypecounts, *sdispls;
    char *rcvbuf;
    pami_type_t rtype;
    int rtypecount;
} pami_scatterv_int_t;

typedef struct {
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
} pami_allgather_t;

typedef struct {
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t *rtypecounts, *rdispls;
} pami_allgatherv_t;

typedef struct {
    char *sndbuf;
    pami_type_t stype;
    int stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    int *rtypecounts, *rdispls;
} pami_allgatherv_int_t;

typedef struct {
    char *sndbuf;
    pami_type_t stype;
    size_t stypecount;
    char *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
} pami_alltoall_t;

typedef struct {
    char *sndbuf;
    pami_type_t stype;
    size_t *stypecounts, *sdispls;
    char *rcvbuf;
    pami_type_t rtype;
    size_t *rtypecounts, *rdispls;
} pami_alltoallv_t;

typedef struct {
    char *sndbuf;
    pami_type_t stype;
    int *stypecounts, *sdispls;
    char *rcvbuf;
    pami_type_t rtype;
    int *rtypecounts, *rdispls;
} pami_alltoallv_int_t;

/* One member starts each of the next four, and handlers serve it on the others. A broadcast ends with
 * cb_done. The other three run the root's handler too, and end there with its local_fn instead. Where
 * there are several headers, each member gets its own headerlen bytes. */

typedef struct {
    size_t dispatch;
    void *user_header;
    size_t headerlen;
    void *sndbuf;
    pami_type_t stype;
    size_t stypecount;
} pami_ambroadcast_t;

typedef struct {
    size_t dispatch;
    void *headers;
    size_t headerlen;
    void *sndbuf;
    pami_type_t stype;
    size_t stypecount;
} pami_amscatter_t;

typedef struct {
    size_t dispatch;
    void *headers;
    size_t headerlen;
    void *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
} pami_amgather_t;

typedef struct {
    size_t dispatch;
    void *user_header;
    size_t headerlen;
    void *rcvbuf;
    pami_type_t rtype;
    size_t rtypecount;
    void *data_cookie;
    int commutative;
} pami_amreduce_t;

typedef union {
    pami_broadcast_t xfer_broadcast;
    pami_allreduce_t xfer_allreduce;
    pami_reduce_t xfer_reduce;
    pami_allgather_t xfer_allgather;
    pami_allgatherv_t xfer_allgatherv;
    pami_allgatherv_int_t xfer_allgatherv_int;
    pami_scatter_t xfer_scatter;
    pami_scatterv_t xfer_scatterv;
    pami_scatterv_int_t xfer_scatterv_int;
    pami_gather_t xfer_gather;
    pami_gatherv_t xfer_gatherv;
    pami_gatherv_int_t xfer_gatherv_int;
    pami_barrier_t xfer_barrier;
    pami_alltoall_t xfer_alltoall;
    pami_alltoallv_t xfer_alltoallv;
    pami_alltoallv_int_t xfer_alltoallv_int;
    pami_scan_t xfer_scan;
    pami_reduce_scatter_t xfer_reduce_scatter;
    pami_ambroadcast_t xfer_ambroadcast;
    pami_amscatter_t xfer_amscatter;
    pami_amgather_t xfer_amgather;
    pami_amreduce_t xfer_amreduce;
} pami_collective_t;

typedef struct {
    unsigned multicontext : 2;
    unsigned reserved0 : 20;
} pami_collective_hint_t;

typedef struct pami_xfer_t {
    pami_event_function cb_done;
    void *cookie;
    pami_algorithm_t algorithm; /* names the geometry and the collective */
    pami_collective_hint_t options;
    pami_collective_t cmd;
} pami_xfer_t;

/* A geometry's members start its collectives in the same order. */
pami_result_t PAMI_Collective(pami_context_t context, pami_xfer_t *cmd);

pami_result_t PAMI_AMCollective_dispatch_set(pami_context_t context, pami_algorithm_t algorithm,
                                             size_t dispatch, pami_dispatch_callback_function fn,
                                             void *cookie, pami_collective_hint_t options);

#ifdef __cplusplus
}
#endif

#endif
