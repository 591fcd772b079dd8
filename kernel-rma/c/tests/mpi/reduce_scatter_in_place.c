/* An in-place reduce-scatter changes nothing past its result, in any of its forms. */
// test: nodes=3
#include "common.h"

enum { MOST = 8 };

static int given(int from, int i) { return 1000 * from + i % 997; }

/* Takes the right operand, so it does not commute. */
static void right(void *in, void *inout, int *len, MPI_Datatype *type) {
    (void)in, (void)inout, (void)len, (void)type;
}

static void check(int form, int unit, MPI_Op op) {
    int counts[MOST], total = 0, first = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    EACH(r, size) {
        counts[r] = form % 2 ? unit : (r + 2) % 3 * 2 * unit + r % 2;
        first += r < rank ? counts[r] : 0, total += counts[r];
    }
    int *data = calloc(total, sizeof *data);
    CHECK(data);
    EACH(i, total) data[i] = given(rank, i);
    switch (form) {
    case 0: MPI_Reduce_scatter(MPI_IN_PLACE, data, counts, MPI_INT, op, WORLD); break;
    case 1: MPI_Reduce_scatter_block(MPI_IN_PLACE, data, unit, MPI_INT, op, WORLD); break;
    case 2: MPI_Ireduce_scatter(MPI_IN_PLACE, data, counts, MPI_INT, op, WORLD, &request); break;
    default: MPI_Ireduce_scatter_block(MPI_IN_PLACE, data, unit, MPI_INT, op, WORLD, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EACH(i, total) {
        int sum = 0;
        EACH(r, size) sum += given(r, first + i);
        int result = op == MPI_SUM ? sum : given(size - 1, first + i);
        CHECK_EQ(data[i], i < counts[rank] ? result : given(rank, i));
    }
    free(data);
}

int main(void) {
    const int units[] = {1, 100, 5000};
    MPI_Op ordered;
    start();
    CHECK(size <= MOST);
    MPI_Op_create(right, 0, &ordered);
    EACH(form, 4) EACH(u, LENGTH(units)) {
        check(form, units[u], MPI_SUM);
        check(form, units[u], ordered);
    }
    MPI_Op_free(&ordered);
    return MPI_Finalize();
}
