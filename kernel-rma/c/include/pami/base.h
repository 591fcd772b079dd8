/* Part of pami.h: results, handles, attributes and clocks. */
#ifndef KERNEL_RMA_PAMI_BASE_H
#define KERNEL_RMA_PAMI_BASE_H

#include <stdint.h>
#include <stdlib.h>

#include "../pami_sys.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    PAMI_NERROR = -1,
    PAMI_SUCCESS = 0,
    PAMI_ERROR = 1,
    PAMI_INVAL = 2,
    PAMI_UNIMPL = 3,
    PAMI_EAGAIN = 4,
    PAMI_ENOMEM = 5,
    PAMI_SHUTDOWN = 6,
    PAMI_CHECK_ERRNO = 7,
    PAMI_OTHER = 8,
    PAMI_RESULT_EXT = 1000
} pami_result_t;

typedef void *pami_client_t, *pami_context_t, *pami_type_t, *pami_geometry_t, *pami_extension_t;
typedef size_t pami_algorithm_t;
typedef uint32_t pami_task_t;
/* A task and a context offset. With offset 0 it equals the task. */
typedef uint32_t pami_endpoint_t;

extern pami_client_t PAMI_CLIENT_NULL;
extern pami_context_t PAMI_CONTEXT_NULL;
extern pami_type_t PAMI_TYPE_NULL;
extern pami_geometry_t PAMI_GEOMETRY_NULL;
extern pami_algorithm_t PAMI_ALGORITHM_NULL;
extern pami_endpoint_t PAMI_ENDPOINT_NULL;

/* Tells of a completion. Wherever one is asked for, it may be null. */
typedef void (*pami_event_function)(pami_context_t context, void *cookie, pami_result_t result);

/* Combines whole atoms of source into target. It must not call PAMI. */
typedef void (*pami_data_function)(void *target, void *source, size_t bytes, void *cookie);

/* The values of each two-bit hint. */
typedef enum {
    PAMI_HINT_DEFAULT = 0,
    PAMI_HINT_ENABLE = 1,
    PAMI_HINT_DISABLE = 2,
    PAMI_HINT_INVALID = 3
} pami_hint_t;

/* Each value is an intval, unless it says otherwise. */
typedef enum {
    PAMI_CLIENT_CLOCK_MHZ = 100,
    PAMI_CLIENT_CONST_CONTEXTS,
    PAMI_CLIENT_HWTHREADS_AVAILABLE,
    PAMI_CLIENT_MEMREGION_SIZE,
    PAMI_CLIENT_MEM_SIZE, /* in MiB */
    PAMI_CLIENT_NUM_TASKS,
    PAMI_CLIENT_NUM_LOCAL_TASKS,
    PAMI_CLIENT_LOCAL_TASKS, /* intarray */
    PAMI_CLIENT_NUM_CONTEXTS,
    PAMI_CLIENT_PROCESSOR_NAME, /* chararray */
    PAMI_CLIENT_TASK_ID,
    PAMI_CLIENT_WTIMEBASE_MHZ,
    PAMI_CLIENT_WTICK, /* doubleval */
    PAMI_CONTEXT_DISPATCH_ID_MAX = 200,
    PAMI_DISPATCH_RECV_IMMEDIATE_MAX = 300, /* header and data together */
    PAMI_DISPATCH_SEND_IMMEDIATE_MAX,
    PAMI_DISPATCH_ATOM_SIZE_MAX,
    PAMI_GEOMETRY_OPTIMIZE = 400,
    PAMI_TYPE_DATA_SIZE = 500,
    PAMI_TYPE_DATA_EXTENT,
    PAMI_TYPE_ATOM_SIZE,
    PAMI_ATTRIBUTE_NAME_EXT = 1000
} pami_attribute_name_t;

typedef union {
    size_t intval;
    double doubleval;
    const char *chararray;
    const size_t *intarray;
} pami_attribute_value_t;

typedef struct {
    pami_attribute_name_t name;
    pami_attribute_value_t value;
} pami_configuration_t;

typedef char *pami_user_key_t, *pami_user_value_t;

typedef struct {
    pami_user_key_t key;
    pami_user_value_t value;
} pami_user_config_t;

/* Writes the call and the cause of the latest failure, and gives how many characters that took. */
size_t PAMI_Error_text(char *string, size_t length);

/* One monotonic clock, in seconds and in ticks. Neither looks at the client. */
double PAMI_Wtime(pami_client_t client);
unsigned long long PAMI_Wtimebase(pami_client_t client);

#ifdef __cplusplus
}
#endif

#endif
