/* Derived datatypes at the target, with packed data at the origin. */
#include "sweep.h"

#include <stdlib.h>
#include <string.h>

/* A datatype, and the same places as a plain list of blocks. */
static struct layout {
    MPI_Datatype handle;
    int repeats, blocks, bytes, extent;
    int *starts, *lengths;
} layout;

static MPI_Win win;
static MPI_Aint target;

static void add_block(int start, int length) {
    layout.starts[layout.blocks] = start, layout.lengths[layout.blocks++] = length;
    layout.bytes += length;
    if (start + length > layout.extent) layout.extent = start + length;
}

static void vector(int count, int width, int pitch) {
    MPI_Type_vector(count, width, pitch, MPI_DOUBLE, &layout.handle);
    for (int i = 0; i < count; i++) add_block(8 * i * pitch, 8 * width);
}

static void column(int doubles) { vector(doubles, 1, 19); }
static void tile(int doubles) { vector(doubles / 30, 30, 101); }

/* Blocks of one to three doubles, with uneven gaps. */
static void indexed(int doubles) {
    int count = doubles / 2, *starts = malloc(count * sizeof(int)), *widths = malloc(count * sizeof(int));
    for (int i = 0, at = 0; i < count; i++) {
        starts[i] = at, widths[i] = 1 + i % 3, at += widths[i] + 1 + i * i % 5;
        add_block(8 * starts[i], 8 * widths[i]);
    }
    MPI_Type_indexed(count, widths, starts, MPI_DOUBLE, &layout.handle);
    free(starts);
    free(widths);
}

/* Single doubles in no order. */
static void scattered(int doubles) {
    int *starts = malloc(doubles * sizeof(int));
    for (int i = 0; i < doubles; i++) starts[i] = (int)(i * 7919L % doubles) * 3, add_block(8 * starts[i], 8);
    MPI_Type_create_indexed_block(doubles, 1, starts, MPI_DOUBLE, &layout.handle);
    free(starts);
}

/* The position and the charge of each of an array of particles. */
static void structs(int doubles) {
    struct particle {
        double position[3], velocity[3], charge, mass[2];
    };
    MPI_Aint starts[] = {offsetof(struct particle, position), offsetof(struct particle, charge)};
    MPI_Datatype fields;
    MPI_Type_create_struct(2, (int[]){3, 1}, starts, (MPI_Datatype[]){MPI_DOUBLE, MPI_DOUBLE}, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(struct particle), &layout.handle);
    MPI_Type_free(&fields);
    layout.repeats = doubles / 4;
    for (int i = 0; i < layout.repeats; i++) {
        add_block(i * sizeof(struct particle) + starts[0], 24);
        add_block(i * sizeof(struct particle) + starts[1], 8);
    }
}

/* A face of a box, two doubles thick along the fastest dimension. */
static void face(int doubles) {
    int rows = 15, planes = doubles / 2 / rows, sizes[] = {planes + 2, rows + 2, 21};
    MPI_Type_create_subarray(3, sizes, (int[]){planes, rows, 2}, (int[]){1, 1, 17}, MPI_ORDER_C,
                             MPI_DOUBLE, &layout.handle);
    for (int plane = 1; plane <= planes; plane++)
        for (int r = 1; r <= rows; r++) add_block(8 * ((plane * sizes[1] + r) * sizes[2] + 17), 16);
}

static void put(void) {
    MPI_Put(source + 8, layout.bytes / 8, MPI_DOUBLE, 1, target, layout.repeats, layout.handle, win);
    MPI_Win_flush(1, win);
}

static void get(void) {
    MPI_Get(result + 8, layout.bytes / 8, MPI_DOUBLE, 1, target, layout.repeats, layout.handle, win);
    MPI_Win_flush(1, win);
}

static void accumulate(void) {
    MPI_Accumulate(source + 8, layout.bytes / 8, MPI_DOUBLE, 1, target, layout.repeats, layout.handle,
                   MPI_SUM, win);
    MPI_Win_flush(1, win);
}

static void check(const struct window *window, void (*step)(void)) {
    int span = layout.extent / 8 + 1, packed = 0;
    double *exposed = (double *)window->memory + 1, *expected = malloc(span * sizeof(double));
    double *operands = (double *)source + 1, *got = (double *)result + 1;
    for (int i = 0; i < span; i++) exposed[i] = expected[i] = -i, operands[i] = 3 * i + 1, got[i] = 0;
    synchronise(window);
    if (rank == 0) step();
    synchronise(window);
    for (int block = 0; block < layout.blocks; block++) {
        for (int i = 0; i < layout.lengths[block] / 8; i++, packed++) {
            double *element = &expected[layout.starts[block] / 8 + i];
            if (step == get) require(rank == 1 || got[packed] == *element);
            else *element = operands[packed] + (step == accumulate ? *element : 0);
        }
    }
    require(rank == 0 || !memcmp(exposed, expected, span * sizeof(double)));
    free(expected);
}

void sweep_layouts(const struct window *window) {
    static const struct shape {
        const char *name;
        void (*build)(int doubles);
    } shapes[] = {{"column", column},       {"tile", tile},       {"indexed", indexed},
                  {"scattered", scattered}, {"structs", structs}, {"face", face}};
    static const struct call {
        const char *name;
        void (*step)(void);
    } calls[] = {{"put", put}, {"get", get}, {"accumulate", accumulate}};
    static const int sizes[] = {60, 12000};
    win = window->handle, target = window->base + 8;

    EACH(shape, shapes) EACH(call, calls) EACH(doubles, sizes) {
        if (!row("layout", 8 * *doubles, "%s,%s,%s", window->flavour, shape->name, call->name)) continue;
        size_t list = *doubles * sizeof(int);
        layout = (struct layout){.repeats = 1, .starts = malloc(list), .lengths = malloc(list)};
        shape->build(*doubles);
        MPI_Type_commit(&layout.handle);
        check(window, call->step);
        measure(ORIGIN, call->step);
        MPI_Type_free(&layout.handle);
        free(layout.starts);
        free(layout.lengths);
    }
}
