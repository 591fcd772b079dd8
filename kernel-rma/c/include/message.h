/* ARMCI's messages and collectives. Every rank and root is one of ARMCI's world, also in a call on a
 * group or a scope. docs/armci.md lists the operators. */
#ifndef KERNEL_RMA_MESSAGE_H
#define KERNEL_RMA_MESSAGE_H

#include "armci.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ARMCI_INT (-99)
#define ARMCI_LONG (-101)
#define ARMCI_LONG_LONG (-102)
#define ARMCI_FLOAT (-306)
#define ARMCI_DOUBLE (-307)

/* Who takes part: all members, those in the caller's domain, or the first in each domain. */
#define SCOPE_ALL 333
#define SCOPE_NODE 337
#define SCOPE_MASTERS 339

/* These initialise and finalise MPI too, unless the program has done so. */
ARMCI_LOWER_(void, armci_msg_init, (int *argc, char ***argv));
ARMCI_LOWER_(void, armci_msg_init_comm, (MPI_Comm comm));
ARMCI_LOWER_(void, armci_msg_finalize, (void));
ARMCI_LOWER_(void, armci_msg_abort, (int code));
ARMCI_LOWER_(int, armci_msg_me, (void));
ARMCI_LOWER_(int, armci_msg_nproc, (void));
ARMCI_LOWER_(double, armci_timer, (void));

ARMCI_LOWER_(void, armci_msg_snd, (int tag, void *buffer, int bytes, int to));
ARMCI_LOWER_(void, armci_msg_rcv, (int tag, void *buffer, int room, int *bytes, int from));
/* Gives the sender. */
ARMCI_LOWER_(int, armci_msg_rcvany, (int tag, void *buffer, int room, int *bytes));

ARMCI_LOWER_(void, armci_msg_barrier, (void));
ARMCI_LOWER_(void, armci_msg_group_barrier, (ARMCI_Group *group));

ARMCI_LOWER_(void, armci_msg_bcast, (void *buffer, int bytes, int root));
ARMCI_LOWER_(void, armci_msg_brdcst, (void *buffer, int bytes, int root));
ARMCI_LOWER_(void, armci_msg_bcast_scope, (int scope, void *buffer, int bytes, int root));
ARMCI_LOWER_(void, armci_msg_group_bcast_scope,
             (int scope, void *buffer, int bytes, int root, ARMCI_Group *group));
ARMCI_LOWER_(void, armci_msg_clus_brdcst, (void *buffer, int bytes));

/* Reductions in place. All who take part get the result. */
ARMCI_LOWER_(void, armci_msg_gop_scope, (int scope, void *x, int n, const char *op, int type));
ARMCI_LOWER_(void, armci_msg_group_gop_scope,
             (int scope, void *x, int n, const char *op, int type, ARMCI_Group *group));
ARMCI_LOWER_(void, armci_msg_reduce, (void *x, int n, const char *op, int type));
ARMCI_LOWER_(void, armci_msg_reduce_scope, (int scope, void *x, int n, const char *op, int type));
#define ARMCI_TYPED_(type, name)                                                                  \
    ARMCI_LOWER_(void, armci_msg_##name, (type *x, int n, const char *op));                       \
    ARMCI_LOWER_(void, armci_msg_clus_##name, (type *x, int n, const char *op));                  \
    ARMCI_LOWER_(void, armci_msg_group_##name, (type *x, int n, const char *op, ARMCI_Group *group))
ARMCI_TYPED_(int, igop);
ARMCI_TYPED_(long, lgop);
ARMCI_TYPED_(long long, llgop);
ARMCI_TYPED_(float, fgop);
ARMCI_TYPED_(double, dgop);
#undef ARMCI_TYPED_

/* Gives all in the default group the contributed record that starts with the "min" or "max" value. */
ARMCI_LOWER_(void, armci_msg_sel_scope,
             (int scope, void *record, int bytes, const char *op, int type, int contribute));
#define armci_msg_sel(record, bytes, op, type, contribute) \
    armci_msg_sel_scope(SCOPE_ALL, record, bytes, op, type, contribute)

/* Each member has set its own entry, and gets the others. */
ARMCI_LOWER_(void, armci_exchange_address, (void *addresses[], int size));
ARMCI_LOWER_(void, armci_exchange_address_grp, (void *addresses[], int size, ARMCI_Group *group));

/* The caller's place in a binary tree over the scope: -1 where there is no such rank. */
ARMCI_LOWER_(void, armci_msg_bintree, (int scope, int *root, int *up, int *left, int *right));

#ifdef __cplusplus
}
#endif

#endif
