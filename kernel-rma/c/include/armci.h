/* ARMCI, the one-sided interface under Global Arrays. docs/armci.md describes what each call
 * completes and orders.
 *
 * A `proc` is a rank of ARMCI's world, whatever the default group is. A far address is one that
 * ARMCI_Malloc or a relative gave for that rank; only its owner may load and store through it.
 * A bad argument ends the job with the call, the rank and the cause, unless a comment says otherwise.
 */
#ifndef KERNEL_RMA_ARMCI_H
#define KERNEL_RMA_ARMCI_H

#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each declares a function and its profiling name: PARMCI_Put, parmci_notify. */
#define ARMCI_UPPER_(type, name, parameters) type name parameters; type P##name parameters
#define ARMCI_LOWER_(type, name, parameters) type name parameters; type p##name parameters

typedef long armci_size_t;
typedef int armci_domain_t;
typedef uintptr_t ARMCI_Group;

/* Pairs of addresses, between each of which `bytes` move. Name the fields in an initialiser: the last
 * two are in ARMCI-MPI's order, and Global Arrays' own header has them the other way round. */
#if defined(__has_attribute) && !defined(__cplusplus)
#if __has_attribute(designated_init)
#define ARMCI_BY_NAME_ __attribute__((designated_init))
#endif
#endif
#ifndef ARMCI_BY_NAME_
#define ARMCI_BY_NAME_
#endif
typedef struct ARMCI_BY_NAME_ {
    void **src_ptr_array;
    void **dst_ptr_array;
    int bytes;
    int ptr_array_len;
} armci_giov_t;
#undef ARMCI_BY_NAME_

/* Counts any number of non-blocking operations. It need not be initialised. */
typedef struct {
    unsigned long long private_;
} armci_hdl_t;
typedef armci_hdl_t armci_req_t;
#define ARMCI_INIT_HANDLE(handle) ((void)((handle)->private_ = 0))

#define FAIL (-1)
#define ARMCI_MAX_STRIDE_LEVEL 8
#define ARMCI_DOMAIN_SMP 0

/* Operations of ARMCI_Rmw. */
#define ARMCI_SWAP 10
#define ARMCI_SWAP_LONG 11
#define ARMCI_FETCH_AND_ADD 12
#define ARMCI_FETCH_AND_ADD_LONG 13

/* Element types of an accumulate, which does dst += *scale * src. */
#define ARMCI_ACC_OFF 36
#define ARMCI_ACC_INT 37
#define ARMCI_ACC_DBL 38
#define ARMCI_ACC_FLT 39
#define ARMCI_ACC_CPL 40
#define ARMCI_ACC_DCP 41
#define ARMCI_ACC_LNG 42

/* Beginning and end. Initialisations nest. */
ARMCI_UPPER_(int, ARMCI_Init, (void));
ARMCI_UPPER_(int, ARMCI_Init_args, (int *argc, char ***argv));
ARMCI_UPPER_(int, ARMCI_Init_mpi_comm, (MPI_Comm comm));
/* Threads may always make transfers at once, whichever of MPI's levels is asked for. */
ARMCI_UPPER_(int, ARMCI_Init_thread, (int level));
ARMCI_UPPER_(int, ARMCI_Init_thread_comm, (int level, MPI_Comm comm));
ARMCI_UPPER_(int, ARMCI_Initialized, (void));
ARMCI_UPPER_(int, ARMCI_Finalize, (void));
ARMCI_UPPER_(void, ARMCI_Cleanup, (void));
ARMCI_UPPER_(void, ARMCI_Error, (const char *message, int code));
ARMCI_LOWER_(void, armci_die, (const char *message, int code));
ARMCI_LOWER_(void, armci_die2, (const char *message, int code, int detail));

/* Memory. If a rank has too little, the collective calls give FAIL on all, and the local one NULL. */
ARMCI_UPPER_(int, ARMCI_Malloc, (void *addresses[], armci_size_t bytes));
ARMCI_UPPER_(int, ARMCI_Malloc_group, (void *addresses[], armci_size_t bytes, ARMCI_Group *group));
ARMCI_UPPER_(int, ARMCI_Malloc_memdev, (void *addresses[], armci_size_t bytes, const char *device));
ARMCI_UPPER_(int, ARMCI_Malloc_group_memdev,
             (void *addresses[], armci_size_t bytes, ARMCI_Group *group, const char *device));
ARMCI_UPPER_(int, ARMCI_Free, (void *address));
ARMCI_UPPER_(int, ARMCI_Free_group, (void *address, ARMCI_Group *group));
ARMCI_UPPER_(int, ARMCI_Free_memdev, (void *address));
ARMCI_UPPER_(void *, ARMCI_Malloc_local, (armci_size_t bytes));
ARMCI_UPPER_(int, ARMCI_Free_local, (void *address));
ARMCI_UPPER_(void, ARMCI_Set_shm_limit, (unsigned long bytes));
ARMCI_UPPER_(int, ARMCI_Uses_shm, (void));
ARMCI_UPPER_(int, ARMCI_Uses_shm_grp, (ARMCI_Group *group));
/* They bracket the caller's loads and stores in its own part of an allocation. */
ARMCI_UPPER_(void, ARMCI_Access_begin, (void *address));
ARMCI_UPPER_(void, ARMCI_Access_end, (void *address));

/* Contiguous transfers. */
ARMCI_UPPER_(int, ARMCI_Put, (void *src, void *dst, int bytes, int proc));
ARMCI_UPPER_(int, ARMCI_Get, (void *src, void *dst, int bytes, int proc));
ARMCI_UPPER_(int, ARMCI_Acc, (int type, void *scale, void *src, void *dst, int bytes, int proc));
ARMCI_UPPER_(int, ARMCI_NbPut, (void *src, void *dst, int bytes, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_NbGet, (void *src, void *dst, int bytes, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_NbAcc,
             (int type, void *scale, void *src, void *dst, int bytes, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_Put_flag, (void *src, void *dst, int bytes, int *flag, int value, int proc));
ARMCI_UPPER_(void, ARMCI_Copy, (void *src, void *dst, int bytes));

/* Strided transfers. count[0] is a row's bytes, and level i repeats count[i + 1] times, strides[i]
 * bytes apart. */
#define ARMCI_STRIDED_ \
    void *src, int src_strides[], void *dst, int dst_strides[], int count[], int levels
ARMCI_UPPER_(int, ARMCI_PutS, (ARMCI_STRIDED_, int proc));
ARMCI_UPPER_(int, ARMCI_GetS, (ARMCI_STRIDED_, int proc));
ARMCI_UPPER_(int, ARMCI_AccS, (int type, void *scale, ARMCI_STRIDED_, int proc));
ARMCI_UPPER_(int, ARMCI_NbPutS, (ARMCI_STRIDED_, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_NbGetS, (ARMCI_STRIDED_, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_NbAccS, (int type, void *scale, ARMCI_STRIDED_, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_PutS_flag, (ARMCI_STRIDED_, int *flag, int value, int proc));
ARMCI_UPPER_(int, ARMCI_PutS_flag_dir, (ARMCI_STRIDED_, int *flag, int value, int proc));
#undef ARMCI_STRIDED_
/* Local: the first packs a patch into the buffer, and the second unpacks it. */
ARMCI_LOWER_(void, armci_write_strided, (void *patch, int levels, int strides[], int count[], char *buffer));
ARMCI_LOWER_(void, armci_read_strided, (void *patch, int levels, int strides[], int count[], char *buffer));

/* Vector transfers. */
ARMCI_UPPER_(int, ARMCI_PutV, (armci_giov_t sets[], int len, int proc));
ARMCI_UPPER_(int, ARMCI_GetV, (armci_giov_t sets[], int len, int proc));
ARMCI_UPPER_(int, ARMCI_AccV, (int type, void *scale, armci_giov_t sets[], int len, int proc));
ARMCI_UPPER_(int, ARMCI_NbPutV, (armci_giov_t sets[], int len, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_NbGetV, (armci_giov_t sets[], int len, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_NbAccV,
             (int type, void *scale, armci_giov_t sets[], int len, int proc, armci_hdl_t *handle));

/* Single values. */
ARMCI_UPPER_(int, ARMCI_PutValueInt, (int value, void *dst, int proc));
ARMCI_UPPER_(int, ARMCI_PutValueLong, (long value, void *dst, int proc));
ARMCI_UPPER_(int, ARMCI_PutValueFloat, (float value, void *dst, int proc));
ARMCI_UPPER_(int, ARMCI_PutValueDouble, (double value, void *dst, int proc));
ARMCI_UPPER_(int, ARMCI_NbPutValueInt, (int value, void *dst, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_NbPutValueLong, (long value, void *dst, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_NbPutValueFloat, (float value, void *dst, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_NbPutValueDouble, (double value, void *dst, int proc, armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_GetValueInt, (void *src, int proc));
ARMCI_UPPER_(long, ARMCI_GetValueLong, (void *src, int proc));
ARMCI_UPPER_(float, ARMCI_GetValueFloat, (void *src, int proc));
ARMCI_UPPER_(double, ARMCI_GetValueDouble, (void *src, int proc));
ARMCI_UPPER_(int, ARMCI_Rmw, (int op, void *local, void *remote, int addend, int proc));

/* Completion. ARMCI_Test gives 0 once all is complete, and 1 before. */
ARMCI_UPPER_(int, ARMCI_Wait, (armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_Test, (armci_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_WaitProc, (int proc));
ARMCI_UPPER_(int, ARMCI_WaitAll, (void));
ARMCI_UPPER_(void, ARMCI_SET_AGGREGATE_HANDLE, (armci_hdl_t *handle));
ARMCI_UPPER_(void, ARMCI_UNSET_AGGREGATE_HANDLE, (armci_hdl_t *handle));
ARMCI_UPPER_(void, ARMCI_Fence, (int proc));
ARMCI_UPPER_(void, ARMCI_GroupFence, (ARMCI_Group *group));
ARMCI_UPPER_(void, ARMCI_AllFence, (void));
ARMCI_UPPER_(void, ARMCI_Barrier, (void));
ARMCI_LOWER_(int, armci_notify, (int proc));
ARMCI_LOWER_(int, armci_notify_wait, (int proc, int *count));

/* Mutexes. */
ARMCI_UPPER_(int, ARMCI_Create_mutexes, (int count));
ARMCI_UPPER_(int, ARMCI_Destroy_mutexes, (void));
ARMCI_UPPER_(void, ARMCI_Lock, (int mutex, int proc));
ARMCI_UPPER_(void, ARMCI_Unlock, (int mutex, int proc));

/* Groups. `ranks` are the parent's. Outside a group, ARMCI_Group_rank gives FAIL and a rank of -1. */
ARMCI_UPPER_(void, ARMCI_Group_create, (int size, int *ranks, ARMCI_Group *group));
ARMCI_UPPER_(void, ARMCI_Group_create_child,
             (int size, int *ranks, ARMCI_Group *group, ARMCI_Group *parent));
ARMCI_UPPER_(void, ARMCI_Group_free, (ARMCI_Group *group));
ARMCI_UPPER_(int, ARMCI_Group_rank, (ARMCI_Group *group, int *rank));
ARMCI_UPPER_(void, ARMCI_Group_size, (ARMCI_Group *group, int *size));
ARMCI_UPPER_(int, ARMCI_Absolute_id, (ARMCI_Group *group, int rank));
ARMCI_UPPER_(void, ARMCI_Group_set_default, (ARMCI_Group *group));
ARMCI_UPPER_(void, ARMCI_Group_get_default, (ARMCI_Group *group));
ARMCI_UPPER_(void, ARMCI_Group_get_world, (ARMCI_Group *group));
/* The communicator is the group's own: the caller does not free it. */
ARMCI_LOWER_(MPI_Comm, armci_group_comm, (ARMCI_Group *group));

/* Domains: ranks that share a node's memory. A negative id is the caller's domain. */
ARMCI_LOWER_(int, armci_domain_count, (armci_domain_t kind));
ARMCI_LOWER_(int, armci_domain_my_id, (armci_domain_t kind));
ARMCI_LOWER_(int, armci_domain_id, (armci_domain_t kind, int proc));
ARMCI_LOWER_(int, armci_domain_same_id, (armci_domain_t kind, int proc));
ARMCI_LOWER_(int, armci_domain_nprocs, (armci_domain_t kind, int id));
ARMCI_LOWER_(int, armci_domain_glob_proc_id, (armci_domain_t kind, int id, int index));
ARMCI_LOWER_(int, armci_sameclusnode, (int proc));
/* Whether the caller may load and store through proc's addresses: only through its own. */
ARMCI_UPPER_(int, ARMCI_Same_node, (int proc));

#ifdef __cplusplus
}
#endif

/* Programs for ARMCI-MPI count on this. */
#include "message.h"

#endif
