/* Attributes. Fortran's value is an integer, which takes the place of C's pointer: as wide as an
 * address, or in MPI-1's calls an INTEGER. */
#include <pthread.h>

#include "support.h"

typedef void copy_function(MPI_Fint *object, MPI_Fint *keyval, void *state, void *value, void *copy,
                           MPI_Fint *flag, MPI_Fint *ierror);
typedef void delete_function(MPI_Fint *object, MPI_Fint *keyval, void *value, void *state, MPI_Fint *ierror);

struct callbacks {
    copy_function *copy;
    delete_function *delete;
    MPI_Aint state;
    struct callbacks *next;
};

/* Attributes outlive their key, so callbacks are kept for good, and shared by keys that have equal ones. */
static struct callbacks *keep(copy_function *copy, delete_function *delete, MPI_Aint state) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct callbacks *all;
    pthread_mutex_lock(&lock);
    struct callbacks *kept = all;
    while (kept && (kept->copy != copy || kept->delete != delete || kept->state != state)) kept = kept->next;
    if (!kept) {
        kept = room_for(1, sizeof *kept);
        *kept = (struct callbacks){copy, delete, state, all};
        all = kept;
    }
    pthread_mutex_unlock(&lock);
    return kept;
}

/* For most predefined keys, C gets a pointer to the value. */
static MPI_Aint value_of(int keyval, void *found) {
    if (keyval == MPI_WIN_SIZE) return *(MPI_Aint *)found;
    if (keyval >= MPI_TAG_UB && keyval <= MPI_UNIVERSE_SIZE) return *(int *)found;
    return keyval >= MPI_WIN_DISP_UNIT && keyval <= MPI_WIN_MODEL ? *(int *)found : (MPI_Aint)found;
}

/* `names` starts the names of the predefined callbacks. Each call has its Fortran name and its C name. */
#define ATTRIBUTES(Handle, Kind, Value, names, create, Create, set, Set, get, Get)                        \
    static int names##_copy(Handle object, int keyval, void *state, void *value, void *copy, int *flag) { \
        struct callbacks *callbacks = state;                                                              \
        MPI_Fint integer = MPI_##Kind##_toint(object), ierror = MPI_SUCCESS;                              \
        Value own = (Value)callbacks->state, old = (Value)(MPI_Aint)value, new = 0;                       \
        callbacks->copy(&integer, &keyval, &own, &old, &new, flag, &ierror);                              \
        *(void **)copy = (void *)(MPI_Aint)new;                                                           \
        return ierror;                                                                                    \
    }                                                                                                     \
    static int names##_delete(Handle object, int keyval, void *value, void *state) {                      \
        struct callbacks *callbacks = state;                                                              \
        MPI_Fint integer = MPI_##Kind##_toint(object), ierror = MPI_SUCCESS;                              \
        Value own = (Value)callbacks->state, old = (Value)(MPI_Aint)value;                                \
        callbacks->delete(&integer, &keyval, &old, &own, &ierror);                                        \
        return ierror;                                                                                    \
    }                                                                                                     \
    PROCEDURE(void, create, copy_function *copy, delete_function *delete, MPI_Fint *keyval, Value *state, \
              MPI_Fint *ierror) {                                                                         \
        *ierror = Create(names##_copy, names##_delete, keyval, keep(copy, delete, *state));               \
    }                                                                                                     \
    PROCEDURE(void, set, MPI_Fint *object, MPI_Fint *keyval, Value *value, MPI_Fint *ierror) {            \
        *ierror = Set(MPI_##Kind##_fromint(*object), *keyval, (void *)(MPI_Aint)*value);                  \
    }                                                                                                     \
    PROCEDURE(void, get, MPI_Fint *object, MPI_Fint *keyval, Value *value, MPI_Fint *flag,                \
              MPI_Fint *ierror) {                                                                         \
        void *found;                                                                                      \
        *ierror = Get(MPI_##Kind##_fromint(*object), *keyval, &found, flag);                              \
        if (*ierror == MPI_SUCCESS && *flag) *value = (Value)value_of(*keyval, found);                    \
    }                                                                                                     \
    PROCEDURE(void, names##_dup_fn, UNUSED *object, UNUSED *keyval, UNUSED *state, Value *value,          \
              Value *copy, MPI_Fint *flag, MPI_Fint *ierror) {                                            \
        *copy = *value, *flag = 1, *ierror = MPI_SUCCESS;                                                 \
    }                                                                                                     \
    PROCEDURE(void, names##_null_copy_fn, UNUSED *object, UNUSED *keyval, UNUSED *state, UNUSED *value,   \
              UNUSED *copy, MPI_Fint *flag, MPI_Fint *ierror) {                                           \
        *flag = 0, *ierror = MPI_SUCCESS;                                                                 \
    }                                                                                                     \
    PROCEDURE(void, names##_null_delete_fn, UNUSED *object, UNUSED *keyval, UNUSED *value, UNUSED *state, \
              MPI_Fint *ierror) {                                                                         \
        *ierror = MPI_SUCCESS;                                                                            \
    }
#define UNUSED __attribute__((unused)) void

ATTRIBUTES(MPI_Comm, Comm, MPI_Aint, mpi_comm, mpi_comm_create_keyval, MPI_Comm_create_keyval,
           mpi_comm_set_attr, MPI_Comm_set_attr, mpi_comm_get_attr, MPI_Comm_get_attr)
ATTRIBUTES(MPI_Datatype, Type, MPI_Aint, mpi_type, mpi_type_create_keyval, MPI_Type_create_keyval,
           mpi_type_set_attr, MPI_Type_set_attr, mpi_type_get_attr, MPI_Type_get_attr)
ATTRIBUTES(MPI_Win, Win, MPI_Aint, mpi_win, mpi_win_create_keyval, MPI_Win_create_keyval,
           mpi_win_set_attr, MPI_Win_set_attr, mpi_win_get_attr, MPI_Win_get_attr)
ATTRIBUTES(MPI_Comm, Comm, MPI_Fint, mpi, mpi_keyval_create, MPI_Keyval_create,
           mpi_attr_put, MPI_Attr_put, mpi_attr_get, MPI_Attr_get)

/* It is only ever passed to a call on files. */
PROCEDURE(void, mpi_conversion_fn_null, void) {}
