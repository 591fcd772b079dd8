/* A sweep of MPI calls on two ranks, in standard MPI only, so that the same source measures any
 * implementation. Each file has some families of rows. Before a row is timed, one step is made on
 * values that all differ, and every byte or element is compared with a plain loop's.
 */
#ifndef SWEEP_H
#define SWEEP_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EACH(pointer, array) \
    for (const __typeof__(*array) *pointer = array; pointer < array + COUNT(array); pointer++)

/* The longest transfer, and the size of every buffer and window. */
enum { LONGEST = (16 << 20) - 3, ROOM = (16 << 20) + 4096 };

extern int rank;
/* Two private buffers. Rows use them from an odd byte on, or from their second element. */
extern unsigned char *source, *result;

/* Who makes a row's steps. The other rank waits in a collective. */
enum driver { ORIGIN, BOTH };

/* Names the next row FAMILY/NAME/BYTES, and says whether it is to be measured. */
bool row(const char *family, size_t bytes, const char *name, ...);
/* Times the row's step, and prints the nanoseconds of one. */
void measure(enum driver driver, void (*step)(void));
/* Ends the job unless the row's data is right. */
void require(bool holds);

/* Byte `index` of the sequence that `seed` names. */
static inline unsigned char pattern(int seed, size_t index) {
    return (unsigned char)(index + (index >> 8) * 31 + (index >> 16) + (size_t)seed * 101);
}
void fill(unsigned char *bytes, size_t count, int seed);
bool holds(const unsigned char *bytes, size_t count, int seed, size_t first);

/* A window of ROOM bytes on each rank, with a displacement unit of 1. */
struct window {
    const char *flavour;
    MPI_Win handle;
    unsigned char *memory;
    /* The displacement of rank 1's first byte. */
    MPI_Aint base;
};

/* In an epoch of MPI_Win_lock_all: makes each rank's stores and flushed operations visible to both. */
void synchronise(const struct window *window);

/* These three run in such an epoch. */
void sweep_transfers(const struct window *window);
void sweep_accumulates(const struct window *window);
void sweep_layouts(const struct window *window);

void sweep_epochs(const struct window *window);
void sweep_messages(void);
void sweep_collectives(void);
void sweep_objects(void);

#endif
