/* Races in C++, on three ranks. */
#include <mpi.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "planted.h"

static MPI_Win win;
static int rank;

// CASE vector_goes_out_of_scope: local completion of the MPI_Put before the store
static void vector_goes_out_of_scope() {
    std::vector<double> halo(8, 1.0);
    MPI_Put(halo.data(), 8, MPI_DOUBLE, 0, 8 * rank, 8, MPI_DOUBLE, win); // RACE
    if (fixed)
        MPI_Win_flush(0, win);
}

// CASE array_deleted: local completion of the MPI_Get before the store
static void array_deleted() {
    double *halo = new double[8];
    MPI_Get(&halo[7], 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, win); // RACE
    if (fixed)
        MPI_Win_flush(0, win);
    delete[] halo; // RACE
}

// CASE source_filled_again: local completion of the MPI_Put before the store
static void source_filled_again() {
    static char text[1000];
    MPI_Put(&text[500], 8, MPI_CHAR, 0, rank, 8, MPI_CHAR, win); // RACE
    if (fixed)
        MPI_Win_flush(0, win);
    std::fill(text, text + sizeof text, 'x');
}

__attribute__((noinline)) static double checked_sum(const std::vector<double> &values) {
    double sum = 0;
    for (double value : values)
        sum += value;
    if (sum > 1)
        throw std::range_error("too much");
    return sum;
}

// CASE read_in_a_handler: local completion of the MPI_Get before the load
static void read_in_a_handler() {
    static double result;
    MPI_Get(&result, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, win); // RACE
    if (fixed)
        MPI_Win_flush(0, win);
    try {
        CHECK(checked_sum(std::vector<double>(rank + 2, 1.0)) < 0);
    } catch (const std::range_error &) {
        used = result > 0; // RACE
    }
}

int main(int argc, char **argv) {
    double *memory;
    choose(argc, argv);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(24 * sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    MPI_Win_lock_all(0, win);
    OFFER(vector_goes_out_of_scope);
    OFFER(array_deleted);
    OFFER(source_filled_again);
    OFFER(read_in_a_handler);
    CHECK(found);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
