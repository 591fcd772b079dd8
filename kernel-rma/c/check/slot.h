/* The table of slots, as both instrument.c and inline.h need to know it. */
#ifndef RMA_CHECK_SLOT_H
#define RMA_CHECK_SLOT_H

#define RMA_CHECK_SLOTS 512

/* The size of `struct slot`, and the offsets of its first fields, on x86-64. */
#define RMA_CHECK_SLOT_BYTES 64
#define RMA_CHECK_SITE 0
#define RMA_CHECK_START 8
#define RMA_CHECK_END 16
#define RMA_CHECK_LIMIT 24
#define RMA_CHECK_STRIDE 32
#define RMA_CHECK_ROW 40

#endif
