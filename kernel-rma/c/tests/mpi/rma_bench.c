/* The one-sided benchmark, which checks all that it moves, at a small scale. */
// test: nodes=2 args="allocate 0.001" prints="[0] allreduce_64KiB" timeout=300 blackhole="skip='it needs more memory than a tile has'"
// test: nodes=2 args="create 0.001" prints="[0] allreduce_64KiB" timeout=300 blackhole="skip='it needs more memory than a tile has'"
#include <mpi.h>

#include "../../../../xtask/bench/rma_bench.c"
