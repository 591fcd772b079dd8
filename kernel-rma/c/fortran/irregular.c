/* The procedures whose arguments differ from C's by more than a rule. One that is defined here or in
 * the other files of this directory is not generated. */
#include "support.h"

PROCEDURE(void, mpi_init, MPI_Fint *ierror) { *ierror = MPI_Init(NULL, NULL); }

PROCEDURE(void, mpi_init_thread, MPI_Fint *required, MPI_Fint *provided, MPI_Fint *ierror) {
    *ierror = MPI_Init_thread(NULL, NULL, *required, provided);
}

PROCEDURE(void, mpi_info_create_env, MPI_Fint *info, MPI_Fint *ierror) {
    MPI_Info made = MPI_INFO_NULL;
    *ierror = MPI_Info_create_env(0, NULL, &made);
    *info = MPI_Info_toint(made);
}

PROCEDURE(void, mpi_pcontrol, MPI_Fint *level) { MPI_Pcontrol(*level); }

/* The compiler cannot see that it does nothing, which is its purpose. */
PROCEDURE(void, mpi_f_sync_reg, void *buffer) { (void)buffer; }

/* Fortran has no place for the address that C gets back. */
PROCEDURE(void, mpi_buffer_detach, void *unused, MPI_Fint *size, MPI_Fint *ierror) {
    *ierror = MPI_Buffer_detach(&unused, size);
}

PROCEDURE(void, mpi_comm_detach_buffer, MPI_Fint *comm, void *unused, MPI_Fint *size, MPI_Fint *ierror) {
    *ierror = MPI_Comm_detach_buffer(MPI_Comm_fromint(*comm), &unused, size);
}

/* Its length has no terminator. A key that is not there leaves the value alone. */
PROCEDURE(void, mpi_info_get_string, MPI_Fint *info, char *key, MPI_Fint *buflen, char *value,
          MPI_Fint *flag, MPI_Fint *ierror, size_t key_length, size_t value_length) {
    char *c_key = c_string(key, key_length, 1), found[MPI_MAX_INFO_VAL + 1];
    int room = *buflen < (int)sizeof found ? *buflen + (*buflen > 0) : (int)sizeof found;
    *ierror = MPI_Info_get_string(MPI_Info_fromint(*info), c_key, &room, found, flag);
    if (*ierror == MPI_SUCCESS && *flag) {
        if (*buflen > 0) set_string(value, value_length, found);
        *buflen = room - 1;
    }
    free(c_key);
}

/* The specific procedures of MPI_SIZEOF. */
#define SIZEOF(name, bytes)                                                        \
    PROCEDURE(void, mpi_sizeof_##name, void *x, MPI_Fint *size, MPI_Fint *ierror) { \
        (void)x;                                                                   \
        *size = bytes, *ierror = MPI_SUCCESS;                                      \
    }
SIZEOF(integer1, 1)
SIZEOF(integer2, 2)
SIZEOF(integer4, 4)
SIZEOF(integer8, 8)
SIZEOF(real4, 4)
SIZEOF(real8, 8)
SIZEOF(complex4, 8)
SIZEOF(complex8, 16)
SIZEOF(logical4, 4)
SIZEOF(character1, 1)
