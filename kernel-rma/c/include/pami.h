/* PAMI, the Parallel Active Messaging Interface, on kernel-rma. docs/pami.md has the limits.
 *
 * No call blocks but those that create and destroy a client or take a lock. Callbacks run inside an
 * advance, and may start operations. A call that fails has done nothing, and PAMI_Error_text says why. */
#ifndef KERNEL_RMA_PAMI_H
#define KERNEL_RMA_PAMI_H

#include "pami/base.h"
#include "pami/collective.h"
#include "pami/context.h"
#include "pami/geometry.h"
#include "pami/message.h"
#include "pami/rma.h"
#include "pami/type.h"

#endif
