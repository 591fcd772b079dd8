/* The sizes of PAMI's opaque objects on this runtime. pami.h includes it. */
#ifndef KERNEL_RMA_PAMI_SYS_H
#define KERNEL_RMA_PAMI_SYS_H

#include <stdint.h>

#define PAMI_CLIENT_MEMREGION_SIZE_STATIC (8 * sizeof(uintptr_t))
#define PAMI_WORK_SIZE_STATIC (8 * sizeof(uintptr_t))

#endif
