/* Accumulates and atomics, by type and operation. */
#include "sweep.h"

#include <complex.h>
#include <string.h>

struct double_int {
    double value;
    int index;
};

/* An element type, with a way to store a small number in one and to read it back. */
struct type {
    const char *name;
    MPI_Datatype handle;
    size_t size;
    void (*store)(void *elements, size_t index, int value);
    int (*load)(const void *elements, size_t index);
};

#define ACCESS(name, c_type)                                                                    \
    static void store_##name(void *all, size_t i, int value) { ((c_type *)all)[i] = value; }    \
    static int load_##name(const void *all, size_t i) { return (int)((const c_type *)all)[i]; }
ACCESS(uchar, unsigned char)
ACCESS(short, short)
ACCESS(int, int)
ACCESS(long, long)
ACCESS(float, float)
ACCESS(double, double)
ACCESS(long_double, long double)
ACCESS(complex, double complex)

static void store_pair(void *all, size_t i, int value) {
    ((struct double_int *)all)[i] = (struct double_int){value, 100 - value};
}

static int load_pair(const void *all, size_t i) {
    struct double_int pair = ((const struct double_int *)all)[i];
    return pair.value + pair.index == 100 ? (int)pair.value : -1;
}

#define TYPE(name, handle, c_type) \
    (struct type) { #name, handle, sizeof(c_type), store_##name, load_##name }

static MPI_Win win;
static MPI_Aint target;
static struct type type;
static MPI_Op op;
static int count;
/* The second elements of the buffers. */
static void *operands, *fetched;

static void accumulate(void) {
    MPI_Accumulate(operands, count, type.handle, 1, target, count, type.handle, op, win);
    MPI_Win_flush(1, win);
}

static void get_accumulate(void) {
    MPI_Get_accumulate(operands, count, type.handle, fetched, count, type.handle, 1, target, count,
                       type.handle, op, win);
    MPI_Win_flush(1, win);
}

static void raccumulate(void) {
    MPI_Request request;
    MPI_Raccumulate(operands, count, type.handle, 1, target, count, type.handle, op, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush(1, win);
}

static void rget_accumulate(void) {
    MPI_Request request;
    MPI_Rget_accumulate(operands, count, type.handle, fetched, count, type.handle, 1, target, count,
                        type.handle, op, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush(1, win);
}

static void fetch_and_op(void) {
    MPI_Fetch_and_op(operands, fetched, type.handle, 1, target, op, win);
    MPI_Win_flush(1, win);
}

/* The element behind the operand is the one to compare with. */
static void compare_and_swap(void) {
    MPI_Compare_and_swap(operands, (char *)operands + type.size, fetched, type.handle, 1, target, win);
    MPI_Win_flush(1, win);
}

static int operand(size_t i) { return (int)(i * 7 % 13) + 5; }
static int before(size_t i) { return (int)(i % 11) + 2; }

static int after(size_t i) {
    int a = before(i), b = operand(i);
    if (op == MPI_SUM) return a + b;
    if (op == MPI_MAX || op == MPI_MAXLOC) return a > b ? a : b;
    if (op == MPI_BXOR) return a ^ b;
    return op == MPI_NO_OP ? a : b;
}

struct update {
    const char *name;
    struct type type;
    MPI_Op op;
};

static void update(const struct window *window, const struct update *how, size_t bytes,
                   void (*step)(void)) {
    win = window->handle, type = how->type, op = how->op, target = window->base + type.size;
    count = bytes < type.size ? 1 : bytes / type.size;
    operands = source + type.size, fetched = result + type.size;
    void *exposed = window->memory + type.size;
    for (int i = 0; i <= count; i++) {
        type.store(operands, i, i < count ? operand(i) : before(0));
        type.store(exposed, i, before(i));
        type.store(fetched, i, 0);
    }
    synchronise(window);
    if (rank == 0) step();
    synchronise(window);
    bool fetches = step != accumulate && step != raccumulate;
    for (int i = 0; i <= count; i++) {
        if (rank == 1) require(type.load(exposed, i) == (i < count ? after(i) : before(i)));
        if (rank == 0) require(type.load(fetched, i) == (fetches && i < count ? before(i) : 0));
    }
    measure(ORIGIN, step);
}

void sweep_accumulates(const struct window *window) {
    const struct type ints = TYPE(int, MPI_INT, int), longs = TYPE(long, MPI_LONG, long),
                      doubles = TYPE(double, MPI_DOUBLE, double);
    const struct update sum = {"sum", doubles, MPI_SUM};
    const struct update updates[] = {
        sum,
        {"sum", ints, MPI_SUM},
        {"max", TYPE(float, MPI_FLOAT, float), MPI_MAX},
        {"max", TYPE(short, MPI_SHORT, short), MPI_MAX},
        {"bxor", TYPE(uchar, MPI_UNSIGNED_CHAR, unsigned char), MPI_BXOR},
        {"sum", TYPE(long_double, MPI_LONG_DOUBLE, long double), MPI_SUM},
        {"sum", TYPE(complex, MPI_C_DOUBLE_COMPLEX, double complex), MPI_SUM},
        {"maxloc", TYPE(pair, MPI_DOUBLE_INT, struct double_int), MPI_MAXLOC},
        {"replace", doubles, MPI_REPLACE},
    };
    const struct update fetches[] = {sum, {"no_op", longs, MPI_NO_OP}, {"replace", ints, MPI_REPLACE}};
    const struct update swaps[] = {{"", ints, MPI_REPLACE}, {"", longs, MPI_REPLACE}};
    static const size_t sizes[] = {16, 2400, 300000};
    const char *flavour = window->flavour;

    EACH(how, updates) EACH(size, sizes) {
        /* Open MPI 5.0 aborts on more than one pair in a created window. */
        if (how->op == MPI_MAXLOC && *size > how->type.size && !strcmp(flavour, "create")) continue;
        if (row("accumulate", *size, "%s,%s,%s", flavour, how->type.name, how->name))
            update(window, how, *size, accumulate);
    }
    if (row("accumulate", LONGEST, "%s,double,sum", flavour)) update(window, &sum, LONGEST, accumulate);
    EACH(size, sizes) {
        EACH(how, fetches) {
            if (row("fetch", *size, "%s,%s,%s", flavour, how->type.name, how->name))
                update(window, how, *size, get_accumulate);
        }
        if (row("request", *size, "%s,raccumulate", flavour)) update(window, &sum, *size, raccumulate);
        if (row("request", *size, "%s,rget_accumulate", flavour))
            update(window, &sum, *size, rget_accumulate);
    }
    EACH(how, fetches) {
        if (row("atomic", how->type.size, "%s,%s,%s", flavour, how->type.name, how->name))
            update(window, how, how->type.size, fetch_and_op);
    }
    EACH(how, swaps) {
        if (row("atomic", how->type.size, "%s,compare_and_swap", flavour))
            update(window, how, how->type.size, compare_and_swap);
    }
}
