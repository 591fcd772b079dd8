/* Part of pami.h: geometries and their algorithms. */
#ifndef KERNEL_RMA_PAMI_GEOMETRY_H
#define KERNEL_RMA_PAMI_GEOMETRY_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As a context offset: every context of each task is a member. */
extern size_t PAMI_ALL_CONTEXTS;

/* Both ends are included. */
typedef struct {
    pami_task_t lo;
    pami_task_t hi;
} pami_geometry_range_t;

pami_result_t PAMI_Geometry_world(pami_client_t client, pami_geometry_t *world_geometry);

/* One call on each task of the parent, or with a null parent on each task that is listed. A task that
 * is not listed gets a null geometry. The id is not 0, and no other geometry of the task has it. */
pami_result_t PAMI_Geometry_create_taskrange(pami_client_t client, size_t context_offset,
                                             pami_configuration_t configuration[],
                                             size_t num_configs, pami_geometry_t *geometry,
                                             pami_geometry_t parent, unsigned id,
                                             pami_geometry_range_t *task_slices, size_t slice_count,
                                             pami_context_t context, pami_event_function fn,
                                             void *cookie);
pami_result_t PAMI_Geometry_create_tasklist(pami_client_t client, size_t context_offset,
                                            pami_configuration_t configuration[],
                                            size_t num_configs, pami_geometry_t *geometry,
                                            pami_geometry_t parent, unsigned id, pami_task_t *tasks,
                                            size_t task_count, pami_context_t context,
                                            pami_event_function fn, void *cookie);
pami_result_t PAMI_Geometry_create_endpointlist(pami_client_t client,
                                                pami_configuration_t configuration[],
                                                size_t num_configs, pami_geometry_t *geometry,
                                                unsigned id, pami_endpoint_t *endpoints,
                                                size_t endpoint_count, pami_context_t context,
                                                pami_event_function fn, void *cookie);
pami_result_t PAMI_Geometry_destroy(pami_client_t client, pami_geometry_t *geometry,
                                    pami_context_t context, pami_event_function fn, void *cookie);
pami_result_t PAMI_Geometry_query(pami_geometry_t geometry, pami_configuration_t configuration[],
                                  size_t num_configs);
pami_result_t PAMI_Geometry_update(pami_geometry_t geometry, pami_configuration_t configuration[],
                                   size_t num_configs, pami_context_t context,
                                   pami_event_function fn, void *cookie);

typedef enum {
    PAMI_XFER_BROADCAST,
    PAMI_XFER_ALLREDUCE,
    PAMI_XFER_REDUCE,
    PAMI_XFER_ALLGATHER,
    PAMI_XFER_ALLGATHERV,
    PAMI_XFER_ALLGATHERV_INT,
    PAMI_XFER_SCATTER,
    PAMI_XFER_SCATTERV,
    PAMI_XFER_SCATTERV_INT,
    PAMI_XFER_GATHER,
    PAMI_XFER_GATHERV,
    PAMI_XFER_GATHERV_INT,
    PAMI_XFER_BARRIER,
    PAMI_XFER_ALLTOALL,
    PAMI_XFER_ALLTOALLV,
    PAMI_XFER_ALLTOALLV_INT,
    PAMI_XFER_SCAN,
    PAMI_XFER_REDUCE_SCATTER,
    PAMI_XFER_AMBROADCAST,
    PAMI_XFER_AMSCATTER,
    PAMI_XFER_AMGATHER,
    PAMI_XFER_AMREDUCE,
    PAMI_XFER_COUNT,
    PAMI_XFER_TYPE_EXT = 1000
} pami_xfer_type_t;

/* Why an algorithm would refuse a call. None here does. */
typedef union metadata_result_t {
    unsigned bitmask;
    struct {
        unsigned unspecified : 1;
        unsigned range : 1;
        unsigned align_send_buffer : 1;
        unsigned align_recv_buffer : 1;
        unsigned datatype_op : 1;
        unsigned contiguous_send : 1;
        unsigned contiguous_recv : 1;
        unsigned continuous_send : 1;
        unsigned continuous_recv : 1;
        unsigned nonlocal : 1;
    } check;
} metadata_result_t;

typedef struct pami_xfer_t *xfer_p;
typedef metadata_result_t (*pami_metadata_function)(struct pami_xfer_t *in);

typedef struct {
    char *name;
    unsigned version;
    pami_metadata_function check_fn;
    size_t range_lo, range_hi;
    unsigned send_min_align, recv_min_align;
    union {
        unsigned bitmask_correct;
        struct {
            unsigned checkrequired : 1;
            unsigned nonlocal : 1;
            unsigned rangeminmax : 1;
            unsigned sendminalign : 1;
            unsigned recvminalign : 1;
            unsigned alldtop : 1;
            unsigned contigsflags : 1;
            unsigned contigrflags : 1;
            unsigned continsflags : 1;
            unsigned continrflags : 1;
            unsigned blocking : 1;
            unsigned inplace : 1;
            unsigned asyncflowctl : 1;
            unsigned oneatatime : 1;
            unsigned global_order : 4;
        } values;
    } check_correct;
    union {
        unsigned bitmask_perf;
        struct {
            unsigned hw_accel : 1;
        } values;
    } check_perf;
    size_t range_lo_perf, range_hi_perf;
    unsigned min_align_perf;
} pami_metadata_t;

/* Each collective has one algorithm that always works, and none in the second list. */
pami_result_t PAMI_Geometry_algorithms_num(pami_geometry_t geometry, pami_xfer_type_t kind,
                                           size_t *lists_lengths);
pami_result_t PAMI_Geometry_algorithms_query(pami_geometry_t geometry, pami_xfer_type_t kind,
                                             pami_algorithm_t *algs0, pami_metadata_t *mdata0,
                                             size_t num0, pami_algorithm_t *algs1,
                                             pami_metadata_t *mdata1, size_t num1);

#ifdef __cplusplus
}
#endif

#endif
