/* ARMCI-MPI's extensions of ARMCI. */
#ifndef KERNEL_RMA_ARMCIX_H
#define KERNEL_RMA_ARMCIX_H

#include "armci.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Collective over the parent. Members of one color form a group, ordered by key and then as in the
 * parent. A member with a negative color gets an empty group. */
ARMCI_UPPER_(int, ARMCIX_Group_split, (ARMCI_Group *parent, int color, int key, ARMCI_Group *group));
ARMCI_UPPER_(int, ARMCIX_Group_dup, (ARMCI_Group *parent, ARMCI_Group *group));

/* Any number of sets of mutexes, each made and destroyed by all members of a group. The caller hosts
 * `count` of them. `proc` is a rank of ARMCI's world. ARMCIX_Trylock_hdl gives 0 if it has the mutex. */
typedef struct armcix_mutex_hdl_s *armcix_mutex_hdl_t;
ARMCI_UPPER_(armcix_mutex_hdl_t, ARMCIX_Create_mutexes_hdl, (int count, ARMCI_Group *group));
ARMCI_UPPER_(int, ARMCIX_Destroy_mutexes_hdl, (armcix_mutex_hdl_t set));
ARMCI_UPPER_(void, ARMCIX_Lock_hdl, (armcix_mutex_hdl_t set, int mutex, int proc));
ARMCI_UPPER_(int, ARMCIX_Trylock_hdl, (armcix_mutex_hdl_t set, int mutex, int proc));
ARMCI_UPPER_(void, ARMCIX_Unlock_hdl, (armcix_mutex_hdl_t set, int mutex, int proc));

/* Serves peers once. */
ARMCI_UPPER_(void, ARMCIX_Progress, (void));

#ifdef __cplusplus
}
#endif

#endif
