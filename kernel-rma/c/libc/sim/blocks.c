/* Counts the basic blocks that the program runs. Each takes a nanosecond of virtual time, so a rank
   that computes, or spins on a flag, gives up its turn at the same point in every run. */
#include "../node.h"

enum { BLOCKS_PER_REPORT = 256 };

static unsigned blocks;

/* `-fsanitize-coverage=trace-pc` has the compiler call it in each block. */
__attribute__((visibility("hidden"))) void __sanitizer_cov_trace_pc(void)
{
    if (++blocks % BLOCKS_PER_REPORT == 0)
        __rma_compute(BLOCKS_PER_REPORT);
}

/* Makes every program need the library, and import the name by which rma-run knows it. */
__attribute__((constructor)) static void need_library(void)
{
    __rma_compute(0);
}
