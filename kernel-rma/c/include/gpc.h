/* ARMCI's global procedure calls: a function runs at another rank, with a header and data each way. */
#ifndef KERNEL_RMA_GPC_H
#define KERNEL_RMA_GPC_H

#include "armci.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GPC_INIT 1
#define GPC_PROBE 2
#define GPC_WAIT 3
#define GPC_DONE 4
#define GPC_PENDING 5

typedef struct {
    int proc;
    armci_hdl_t ahdl;
} gpc_hdl_t;

/* It is called with GPC_INIT, and once more with GPC_WAIT unless it gives GPC_DONE. It runs beside the
 * target's program and must not communicate. It may shorten the reply through the two sizes. */
typedef int armci_gpc_function_t(int to, int from, void *header, int header_len, void *data,
                                 int data_len, void *reply_header, int reply_header_room,
                                 int *reply_header_size, void *reply_data, int reply_data_room,
                                 int *reply_data_size, int stage);

/* Collective. All ranks register and release in the same order, and so get the same handle. */
ARMCI_UPPER_(int, ARMCI_Gpc_register, (armci_gpc_function_t *function));
ARMCI_UPPER_(void, ARMCI_Gpc_release, (int procedure));

/* With no handle it waits for the reply. If it cannot make the call, or the target refuses it or has
 * too long a reply, it prints why and gives FAIL. ARMCI_Gpc_wait ends the job on such a refusal. */
ARMCI_UPPER_(int, ARMCI_Gpc_exec,
             (int procedure, int proc, void *header, int header_len, void *data, int data_len,
              void *reply_header, int reply_header_room, void *reply_data, int reply_data_room,
              gpc_hdl_t *handle));
ARMCI_UPPER_(void, ARMCI_Gpc_init_handle, (gpc_hdl_t *handle));
ARMCI_UPPER_(void, ARMCI_Gpc_wait, (gpc_hdl_t *handle));
ARMCI_UPPER_(int, ARMCI_Get_gpc_hlen, (void));
ARMCI_UPPER_(int, ARMCI_Get_gpc_dlen, (void));

/* For a procedure, where `proc` is its own rank. The lock keeps it apart from that rank's program,
 * which does not communicate while it holds it. ARMCI_Gpc_trylock gives 1 if it has taken it. */
ARMCI_UPPER_(void *, ARMCI_Gpc_translate, (void *address, int proc, int from));
ARMCI_UPPER_(void, ARMCI_Gpc_lock, (int proc));
ARMCI_UPPER_(int, ARMCI_Gpc_trylock, (int proc));
ARMCI_UPPER_(void, ARMCI_Gpc_unlock, (int proc));

#ifdef __cplusplus
}
#endif

#endif
