/* A1: one-sided communication by address. docs/a1.md says more.
 *
 * A call that returns a status gives A1_SUCCESS, or prints its name, the rank and the cause on
 * standard error and gives A1_ERROR. */
#ifndef A1_H_INCLUDED
#define A1_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

#define A1_SUCCESS 0
#define A1_ERROR 1

typedef enum {
    A1_THREAD_SINGLE,
    A1_THREAD_FUNNELED,
    A1_THREAD_SERIALIZED,
    A1_THREAD_MULTIPLE
} A1_thread_level;

typedef enum { A1_INT32, A1_INT64, A1_UINT32, A1_UINT64, A1_FLOAT, A1_DOUBLE } A1_datatype_t;

typedef enum { A1_FALSE, A1_TRUE } A1_bool_t;

/* A1_OR is logical. It and A1_BXOR take integers only. */
typedef enum {
    A1_SUM,
    A1_PROD,
    A1_MAX,
    A1_MIN,
    A1_MAXABS,
    A1_MINABS,
    A1_OR,
    A1_BXOR
} A1_reduce_op_t;

typedef enum { A1_FETCH_AND_ADD, A1_SWAP } A1_atomic_op_t;

/* The only group is that of all ranks. A null pointer names it too. */
typedef struct A1_group {
    int *rank_list;
} A1_group_t;
extern A1_group_t a1_group_world;
#define A1_GROUP_WORLD (&a1_group_world)

typedef void *A1_handle_t;
typedef void *A1_counter_t;

/* `ptr_ar_len` pieces of `size` bytes each. */
typedef struct A1_iov_t {
    void **source_ptr_ar;
    void **target_ptr_ar;
    int size;
    int ptr_ar_len;
} A1_iov_t;

/* The job. A1_Initialize and A1_Finalize are collective. */

int A1_Initialize(int thread_level);
int A1_Finalize(void);
void A1_Abort(int error_code, const char *message);

/* These four end the job if A1 is not initialised or the group is wrong. A node is a set of ranks
 * that can share memory. */
int A1_Process_id(A1_group_t *group);
int A1_Process_total(A1_group_t *group);
int A1_Node_id(A1_group_t *group);
int A1_Node_total(A1_group_t *group);

/* One monotonic clock. A cycle is a nanosecond. */
double A1_Time_seconds(void);
unsigned long long A1_Time_cycles(void);

/* Segments. Ranks that allocate and free equal sizes in the same order get equal addresses. */

int A1_Alloc_segment(void **pointer, int bytes);
int A1_Free_segment(void *pointer);
/* Collective. Each rank gives the entry with its own number, and gets all the others. */
int A1_Exchange_segments(A1_group_t *group, void **pointers);
/* Collective. Afterwards no operation on the segments is under way. */
int A1_Release_segments(A1_group_t *group, void *pointer);

/* Handles. One counts any number of non-blocking calls, until their local buffers are free. */

int A1_Allocate_handle(A1_handle_t *handle);
int A1_Release_handle(A1_handle_t handle);
int A1_Wait_handle(A1_handle_t handle);
int A1_Wait_handle_list(int count, A1_handle_t *handles);
int A1_Wait_handle_all(void);
int A1_Test_handle(A1_handle_t handle, A1_bool_t *completed);
/* The answer for handles[i] goes to *completed[i]. */
int A1_Test_handle_list(int count, A1_handle_t *handles, A1_bool_t **completed);

/* Transfers go from `source` to `dest`, of which the one at rank `peer` may be any address of that
 * process. A blocking put or accumulate returns when its source is free; a flush completes it. */

int A1_Put(int peer, void *source, void *dest, int bytes);
int A1_NbPut(int peer, void *source, void *dest, int bytes, A1_handle_t handle);
int A1_Get(int peer, void *source, void *dest, int bytes);
int A1_NbGet(int peer, void *source, void *dest, int bytes, A1_handle_t handle);
/* dest += *scale * source, atomically for each element. */
int A1_PutAcc(int peer, void *source, void *dest, int bytes, A1_datatype_t type, void *scale);
int A1_NbPutAcc(int peer, void *source, void *dest, int bytes, A1_datatype_t type, void *scale,
                A1_handle_t handle);

/* Strided: counts[0] bytes in a row, repeated counts[i + 1] times at strides[i] bytes, for each i
 * below `levels`. */

int A1_PutS(int peer, int levels, int *counts, void *source, int *source_strides, void *dest,
            int *dest_strides);
int A1_NbPutS(int peer, int levels, int *counts, void *source, int *source_strides, void *dest,
              int *dest_strides, A1_handle_t handle);
int A1_GetS(int peer, int levels, int *counts, void *source, int *source_strides, void *dest,
            int *dest_strides);
int A1_NbGetS(int peer, int levels, int *counts, void *source, int *source_strides, void *dest,
              int *dest_strides, A1_handle_t handle);
int A1_PutAccS(int peer, int levels, int *counts, void *source, int *source_strides, void *dest,
               int *dest_strides, A1_datatype_t type, void *scale);
int A1_NbPutAccS(int peer, int levels, int *counts, void *source, int *source_strides, void *dest,
                 int *dest_strides, A1_datatype_t type, void *scale, A1_handle_t handle);

/* Lists of pieces. */

int A1_PutV(int peer, A1_iov_t *lists, int count);
int A1_NbPutV(int peer, A1_iov_t *lists, int count, A1_handle_t handle);
int A1_GetV(int peer, A1_iov_t *lists, int count);
int A1_NbGetV(int peer, A1_iov_t *lists, int count, A1_handle_t handle);
int A1_PutAccV(int peer, A1_iov_t *lists, int count, A1_datatype_t type, void *scale);
int A1_NbPutAccV(int peer, A1_iov_t *lists, int count, A1_datatype_t type, void *scale,
                 A1_handle_t handle);
/* dest = dest op source, for any operation but A1_MAXABS and A1_MINABS. */
int A1_PutModV(int peer, A1_iov_t *lists, int count, A1_reduce_op_t op, A1_datatype_t type);

/* Adds or stores `operand` at `dest`, atomically for each element, and puts what was there in `old`. */
int A1_Rmw(int peer, void *operand, void *old, void *dest, int bytes, A1_atomic_op_t op,
           A1_datatype_t type);

/* Remote completion of this rank's earlier operations. */

int A1_Flush(int peer);
int A1_NbFlush(int peer, A1_handle_t handle);
int A1_Flush_group(A1_group_t *group);
int A1_NbFlush_group(A1_group_t *group, A1_handle_t handle);

/* Collectives. A sync is a flush of all ranks and then a barrier, and so is A1_AllFence. */

int A1_Barrier_group(A1_group_t *group);
int A1_NbBarrier_group(A1_group_t *group, A1_handle_t handle);
int A1_Sync_group(A1_group_t *group);
int A1_NbSync_group(A1_group_t *group, A1_handle_t handle);
int A1_AllFence(void);
int A1_Bcast_group(A1_group_t *group, int root, int bytes, void *buffer);
int A1_NbBcast_group(A1_group_t *group, int root, int bytes, void *buffer, A1_handle_t handle);
int A1_Allreduce_group(A1_group_t *group, int count, A1_reduce_op_t op, A1_datatype_t type,
                       void *in, void *out);
int A1_NbAllreduce_group(A1_group_t *group, int count, A1_reduce_op_t op, A1_datatype_t type,
                         void *in, void *out, A1_handle_t handle);

/* Shared counters, which start at zero. Creating and destroying are collective. */

int A1_Create_counter(A1_group_t *group, A1_counter_t *counter);
int A1_Destroy_counter(A1_group_t *group, A1_counter_t *counter);
int A1_Incr_counter(A1_counter_t counter, long increment, long *original);

/* One set of mutexes at a time, `count` of them on the calling rank. Creating and destroying are
 * collective. `counts` is not used. Unlocking first completes the caller's operations. */

int A1_Create_mutexes(A1_group_t *group, int count, int *counts);
int A1_Destroy_mutexes(A1_group_t *group);
int A1_Lock_mutex(A1_group_t *group, int mutex, int peer);
int A1_Trylock_mutex(A1_group_t *group, int mutex, int peer, A1_bool_t *acquired);
int A1_Unlock_mutex(A1_group_t *group, int mutex, int peer);

#ifdef __cplusplus
}
#endif

#endif
