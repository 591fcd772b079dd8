/* Operations, error handlers and generalised requests whose callbacks are in Fortran. */
#include <stdarg.h>
#include <stdbool.h>

#include "support.h"

typedef void user_function(void *in, void *inout, MPI_Fint *length, MPI_Fint *datatype);
typedef void handler(MPI_Fint *object, MPI_Fint *code);

/* C's callbacks of these two kinds have no state that could lead to Fortran's, so the library keeps it.
 * It passes `fortran` to `function` as a further argument. */
int rma_fortran_op_create(user_function *function, int commute, MPI_Op *op);
int rma_fortran_create_errhandler(bool for_window, void (*function)(void), handler *fortran,
                                  MPI_Errhandler *errhandler);

PROCEDURE(void, mpi_op_create, user_function *function, MPI_Fint *commute, MPI_Fint *op, MPI_Fint *ierror) {
    MPI_Op made = MPI_OP_NULL;
    *ierror = rma_fortran_op_create(function, *commute, &made);
    *op = MPI_Op_toint(made);
}

#define ERRHANDLERS(Kind, kind, for_window)                                                             \
    static void handle_##kind(MPI_##Kind *object, int *code, ...) {                                     \
        va_list more;                                                                                   \
        va_start(more, code);                                                                           \
        MPI_Fint integer = MPI_##Kind##_toint(*object);                                                 \
        va_arg(more, handler *)(&integer, code);                                                        \
        va_end(more);                                                                                   \
    }                                                                                                   \
    PROCEDURE(void, mpi_##kind##_create_errhandler, handler *function, MPI_Fint *errhandler,            \
              MPI_Fint *ierror) {                                                                       \
        MPI_Errhandler made = MPI_ERRHANDLER_NULL;                                                      \
        *ierror = rma_fortran_create_errhandler(for_window, (void (*)(void))handle_##kind, function, &made); \
        *errhandler = MPI_Errhandler_toint(made);                                                       \
    }
ERRHANDLERS(Comm, comm, false)
ERRHANDLERS(Win, win, true)

struct request {
    void (*query)(MPI_Aint *state, MPI_Fint *status, MPI_Fint *ierror);
    void (*free)(MPI_Aint *state, MPI_Fint *ierror);
    void (*cancel)(MPI_Aint *state, MPI_Fint *complete, MPI_Fint *ierror);
    MPI_Aint *state;
};

static int query_request(void *state, MPI_Status *status) {
    struct request *request = state;
    MPI_Fint ierror = MPI_SUCCESS;
    request->query(request->state, (MPI_Fint *)status, &ierror);
    return ierror;
}

static int free_request(void *state) {
    struct request *request = state;
    MPI_Fint ierror = MPI_SUCCESS;
    request->free(request->state, &ierror);
    free(request);
    return ierror;
}

static int cancel_request(void *state, int complete) {
    struct request *request = state;
    MPI_Fint ierror = MPI_SUCCESS;
    request->cancel(request->state, &complete, &ierror);
    return ierror;
}

PROCEDURE(void, mpi_grequest_start, void *query, void *release, void *cancel, MPI_Aint *state,
          MPI_Fint *request, MPI_Fint *ierror) {
    struct request *callbacks = room_for(1, sizeof *callbacks);
    MPI_Request made = MPI_REQUEST_NULL;
    *callbacks = (struct request){query, release, cancel, state};
    *ierror = MPI_Grequest_start(query_request, free_request, cancel_request, callbacks, &made);
    if (*ierror != MPI_SUCCESS) free(callbacks);
    *request = MPI_Request_toint(made);
}
