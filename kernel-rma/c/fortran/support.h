/* What the Fortran bindings share. They lie on top of the C interface, and know only its ABI.
 *
 * Fortran passes every argument by reference, and the length of each string after all of them.
 */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

/* Begins a procedure, which gets its profiling name and, as a weak alias, its own. */
#define PROCEDURE(result, name, ...)                                                      \
    result name##_(__VA_ARGS__) __attribute__((weak, alias("p" #name "_")));              \
    result p##name##_(__VA_ARGS__)

#pragma GCC visibility push(hidden)

/* Each turns one of mpif.h's special variables into C's constant, and leaves any other alone. */
void *c_buffer(void *buffer);
MPI_Status *c_status(MPI_Fint *status);
int *c_weights(MPI_Fint *weights);

/* Memory to free, for `count` values. Without any, the job ends. */
void *room_for(int count, size_t size);

/* A string to free, without the blanks at its end, and with `strip` those at its start. */
char *c_string(const char *text, size_t length, int strip);
void set_string(char *text, size_t length, const char *value);

/* How many datatypes an all-to-all has on a side, and a neighbourhood's. */
int peers(MPI_Fint comm);
int neighbours(MPI_Fint comm, int incoming);

/* Counts from 1, where C has counted from 0. */
void shift_indices(MPI_Fint *indices, int count);

#pragma GCC visibility pop

#endif
