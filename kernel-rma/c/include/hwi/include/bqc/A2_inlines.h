/* Blue Gene/Q's cycle counter, under the path that programs for that machine include. */
#ifndef KERNEL_RMA_A2_INLINES_H
#define KERNEL_RMA_A2_INLINES_H

#include <pami.h>

/* The node's monotonic clock, at 1,600 ticks a microsecond. It needs no client. */
static inline uint64_t GetTimeBase(void) { return PAMI_Wtimebase(PAMI_CLIENT_NULL); }

#endif
