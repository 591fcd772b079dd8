/* A tile of Blackhole takes no interrupts, so there is nothing to mask, and nothing could end a
   thread's turn. `pthread_create` therefore fails there, and no thread is ever left for another. */
#include "../switch.h"

#include <stdlib.h>

int __rma_mask(void)
{
    return 0;
}

void __rma_unmask(int taken)
{
    (void)taken;
}

void __rma_switch(void **from, void *to)
{
    (void)from;
    (void)to;
    abort();
}

void __rma_launch(void **from, void *top, void (*entry)(void))
{
    (void)entry;
    __rma_switch(from, top);
}
