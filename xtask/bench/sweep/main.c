/* Usage, on two ranks: sweep TEXT SCALE
 *
 * Measures the rows that have TEXT in their names, and prints "NAME<TAB>NANOSECONDS" for each: the
 * best of several passes, each of SCALE times 5 ms or of one step.
 */
#include "sweep.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PASSES = 4 };

int rank;
unsigned char *source, *result;

static const char *filter;
static double seconds_per_pass;
static char row_name[96];

bool row(const char *family, size_t bytes, const char *name, ...) {
    char middle[48];
    va_list arguments;
    va_start(arguments, name);
    vsnprintf(middle, sizeof middle, name, arguments);
    va_end(arguments);
    snprintf(row_name, sizeof row_name, "%s/%s/%zu", family, middle, bytes);
    return strstr(row_name, filter);
}

void require(bool holds) {
    if (holds) return;
    fprintf(stderr, "%s: wrong data on rank %d\n", row_name, rank);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The seconds of `repeats` steps, on the slower rank. */
static double pass(enum driver driver, void (*step)(void), long repeats) {
    double start = MPI_Wtime(), took = 0;
    if (rank == 0 || driver == BOTH) {
        for (long i = 0; i < repeats; i++) step();
        took = MPI_Wtime() - start;
    }
    MPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return took;
}

void measure(enum driver driver, void (*step)(void)) {
    long repeats = 1;
    double best;
    MPI_Barrier(MPI_COMM_WORLD);
    while ((best = pass(driver, step, repeats)) < seconds_per_pass / 2)
        repeats *= best < seconds_per_pass / 16 ? 8 : 2;
    for (int i = 1; i < PASSES; i++) {
        double took = pass(driver, step, repeats);
        if (took < best) best = took;
    }
    if (rank == 0) printf("%s\t%.1f\n", row_name, best / (double)repeats * 1e9);
    fflush(stdout);
}

void fill(unsigned char *bytes, size_t count, int seed) {
    for (size_t i = 0; i < count; i++) bytes[i] = pattern(seed, i);
}

bool holds(const unsigned char *bytes, size_t count, int seed, size_t first) {
    unsigned char differences = 0;
    for (size_t i = 0; i < count; i++) differences |= bytes[i] ^ pattern(seed, first + i);
    return !differences;
}

void synchronise(const struct window *window) {
    MPI_Win_sync(window->handle);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window->handle);
}

static void sweep_window(const char *flavour) {
    struct window window = {.flavour = flavour};
    bool is_dynamic = !strcmp(flavour, "dynamic");
    unsigned char *own = NULL;
    if (!strcmp(flavour, "allocate")) {
        MPI_Win_allocate(ROOM, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.memory, &window.handle);
    } else if (!strcmp(flavour, "shared")) {
        MPI_Win_allocate_shared(ROOM, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.memory,
                                &window.handle);
    } else if (is_dynamic) {
        window.memory = own = malloc(ROOM);
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.handle);
        MPI_Win_attach(window.handle, own, ROOM);
        MPI_Get_address(own, &window.base);
        MPI_Bcast(&window.base, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    } else {
        window.memory = own = malloc(ROOM);
        MPI_Win_create(own, ROOM, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.handle);
    }

    /* A shared window differs from an allocated one only in where its memory lies, and a dynamic one
     * from a created one only in how an address is found. So those two get the transfers alone. */
    bool gets_all = !strcmp(flavour, "allocate") || !strcmp(flavour, "create");
    MPI_Win_lock_all(0, window.handle);
    sweep_transfers(&window);
    if (gets_all) {
        sweep_accumulates(&window);
        sweep_layouts(&window);
    }
    MPI_Win_unlock_all(window.handle);
    MPI_Barrier(MPI_COMM_WORLD);
    if (gets_all) sweep_epochs(&window);

    if (is_dynamic) MPI_Win_detach(window.handle, own);
    MPI_Win_free(&window.handle);
    free(own);
}

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2 || argc != 3 || !(atof(argv[2]) > 0)) {
        if (rank == 0) fprintf(stderr, "usage, on two ranks: sweep TEXT SCALE\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    filter = argv[1];
    seconds_per_pass = atof(argv[2]) * 5e-3;
    source = malloc(ROOM);
    result = malloc(ROOM);
    require(source && result);

    static const char *const flavours[] = {"allocate", "create", "shared", "dynamic"};
    EACH(flavour, flavours) sweep_window(*flavour);
    sweep_messages();
    sweep_collectives();
    sweep_objects();

    free(source);
    free(result);
    MPI_Finalize();
    return 0;
}
