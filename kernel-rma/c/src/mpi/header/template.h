/* MPI on kernel-rma, with the types, values and functions of the MPI 5.0 standard ABI.
 *
 * Generated from the library's own tables and signatures: do not edit it. After a change to those,
 * or to src/mpi/header/template.h, run `WRITE_MPI_H=1 cargo test -p kernel-rma-c header`.
 */
#ifndef KERNEL_RMA_MPI_H
#define KERNEL_RMA_MPI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ---- */

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count;
typedef int64_t MPI_Offset;
typedef int MPI_Fint;

@TYPES@
typedef struct {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

typedef enum MPI_T_cb_safety {
    MPI_T_CB_REQUIRE_NONE = 0,
    MPI_T_CB_REQUIRE_MPI_RESTRICTED = 3,
    MPI_T_CB_REQUIRE_THREAD_SAFE = 15,
    MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE = 63
} MPI_T_cb_safety;

typedef enum MPI_T_source_order {
    MPI_T_SOURCE_ORDERED = 1,
    MPI_T_SOURCE_UNORDERED = 2
} MPI_T_source_order;

/* ---- Callbacks ---- */

typedef void MPI_User_function(void *in, void *inout, int *len, MPI_Datatype *datatype);
typedef void MPI_User_function_c(void *in, void *inout, MPI_Count *len, MPI_Datatype *datatype);

typedef void MPI_Comm_errhandler_function(MPI_Comm *object, int *code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef void MPI_File_errhandler_function(MPI_File *object, int *code, ...);
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef void MPI_Session_errhandler_function(MPI_Session *object, int *code, ...);
typedef MPI_Session_errhandler_function MPI_Session_errhandler_fn;
typedef void MPI_Win_errhandler_function(MPI_Win *object, int *code, ...);
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;

typedef int MPI_Comm_copy_attr_function(MPI_Comm object, int keyval, void *state, void *value,
    void *copy, int *flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm object, int keyval, void *value, void *state);
#define MPI_COMM_NULL_COPY_FN ((MPI_Comm_copy_attr_function *)0)
#define MPI_COMM_DUP_FN ((MPI_Comm_copy_attr_function *)1)
#define MPI_COMM_NULL_DELETE_FN ((MPI_Comm_delete_attr_function *)0)
/* The same, as MPI-1 names them. */
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;
#define MPI_NULL_COPY_FN MPI_COMM_NULL_COPY_FN
#define MPI_DUP_FN MPI_COMM_DUP_FN
#define MPI_NULL_DELETE_FN MPI_COMM_NULL_DELETE_FN

typedef int MPI_Type_copy_attr_function(MPI_Datatype object, int keyval, void *state, void *value,
    void *copy, int *flag);
typedef int MPI_Type_delete_attr_function(MPI_Datatype object, int keyval, void *value, void *state);
#define MPI_TYPE_NULL_COPY_FN ((MPI_Type_copy_attr_function *)0)
#define MPI_TYPE_DUP_FN ((MPI_Type_copy_attr_function *)1)
#define MPI_TYPE_NULL_DELETE_FN ((MPI_Type_delete_attr_function *)0)

typedef int MPI_Win_copy_attr_function(MPI_Win object, int keyval, void *state, void *value,
    void *copy, int *flag);
typedef int MPI_Win_delete_attr_function(MPI_Win object, int keyval, void *value, void *state);
#define MPI_WIN_NULL_COPY_FN ((MPI_Win_copy_attr_function *)0)
#define MPI_WIN_DUP_FN ((MPI_Win_copy_attr_function *)1)
#define MPI_WIN_NULL_DELETE_FN ((MPI_Win_delete_attr_function *)0)

typedef int MPI_Grequest_query_function(void *state, MPI_Status *status);
typedef int MPI_Grequest_free_function(void *state);
typedef int MPI_Grequest_cancel_function(void *state, int complete);

typedef int MPI_Datarep_extent_function(MPI_Datatype datatype, MPI_Aint *extent, void *state);
typedef int MPI_Datarep_conversion_function(void *memory, MPI_Datatype datatype, int count,
    void *file, MPI_Offset position, void *state);
typedef int MPI_Datarep_conversion_function_c(void *memory, MPI_Datatype datatype, MPI_Count count,
    void *file, MPI_Offset position, void *state);
#define MPI_CONVERSION_FN_NULL ((MPI_Datarep_conversion_function *)0)
#define MPI_CONVERSION_FN_NULL_C ((MPI_Datarep_conversion_function_c *)0)

typedef void MPI_T_event_cb_function(MPI_T_event_instance instance,
    MPI_T_event_registration registration, MPI_T_cb_safety safety, void *state);
typedef void MPI_T_event_free_cb_function(MPI_T_event_registration registration,
    MPI_T_cb_safety safety, void *state);
typedef void MPI_T_event_dropped_cb_function(MPI_Count count, MPI_T_event_registration registration,
    int source_index, MPI_T_cb_safety safety, void *state);

/* ---- Constants ---- */

#define MPI_BOTTOM ((void *)0)
#define MPI_IN_PLACE ((void *)1)
#define MPI_BUFFER_AUTOMATIC ((void *)2)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)
#define MPI_STATUSES_IGNORE ((MPI_Status *)0)
#define MPI_ARGV_NULL ((char **)0)
#define MPI_ARGVS_NULL ((char ***)0)
#define MPI_ERRCODES_IGNORE ((int *)0)
#define MPI_UNWEIGHTED ((int *)10)
#define MPI_WEIGHTS_EMPTY ((int *)11)
#define MPI_DISPLACEMENT_CURRENT ((MPI_Offset)-1)

@CONSTANTS@
#define MPI_LONG_LONG_INT MPI_LONG_LONG
#define MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX

/* ---- Functions ---- */

/* Spares each call a jump, which is a tenth of a short put. */
#if defined(__has_attribute) && defined(__linux__)
#if __has_attribute(noplt)
#define KERNEL_RMA_MPI_DIRECT __attribute__((noplt))
#endif
#endif
#ifndef KERNEL_RMA_MPI_DIRECT
#define KERNEL_RMA_MPI_DIRECT
#endif

/* Each has a second name, with a P before it, which a profiler that defines the first can call. */
#define KERNEL_RMA_MPI(result, name, ...)           \
    KERNEL_RMA_MPI_DIRECT result name(__VA_ARGS__); \
    result P##name(__VA_ARGS__)

@FUNCTIONS@
#undef KERNEL_RMA_MPI
#undef KERNEL_RMA_MPI_DIRECT

#ifdef __cplusplus
}
#endif

#endif
