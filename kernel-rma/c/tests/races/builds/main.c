/* Calls kernel.c on a buffer that a get has not filled yet. With an argument, it loads that file. */
#include <dlfcn.h>
#include <mpi.h>

#include "check.h"

enum { LEN = 1000 };

__attribute__((weak)) double scattered_sum(const double *, unsigned);

int main(int argc, char **argv) {
    static double values[LEN], one = 1;
    double (*sum)(const double *, unsigned) = scattered_sum;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    if (argc > 1) {
        void *library = dlopen(argv[1], RTLD_NOW);
        CHECK(library);
        *(void **)&sum = dlsym(library, "scattered_sum");
    }
    for (int i = 0; i < LEN; i++)
        values[i] = 1;
    MPI_Win_create(&one, sizeof one, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Get(&values[777], 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, win);
    printf("the sum is %.0f\n", sum(values, LEN));
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
