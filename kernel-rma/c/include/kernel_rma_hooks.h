/* What a kernel with its own start-up code defines, to link libkernel-rma-hooks.a.
 *
 * The kernel defines every rma_hook_ function, and can then call MPI, ARMCI, A1 and PAMI. The
 * library needs nothing else, not even a C library. No hook may call those interfaces. */
#ifndef KERNEL_RMA_HOOKS_H
#define KERNEL_RMA_HOOKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A deadline that does not come. */
#define RMA_NEVER UINT64_MAX

struct rma_machine {
    /* The unit's 4 KiB of registers, mapped uncached for good. */
    void *registers;
    /* Memory that is the library's for good, and has no gaps for the unit. */
    void *arena;
    size_t arena_size;
    /* What A1 and PAMI open to peers, who name it by address. It is at the same address on every
     * node, and has the arena in it. If it is left empty, it is the arena. */
    void *shared;
    size_t shared_size;
    /* How many empty polls are worth making before rma_hook_idle. */
    uint32_t spins;
    /* The unit does not see the CPU's caches. */
    bool non_coherent;
};

/* Fills in `machine`, which is all zero. It is called once, when the library first needs it. */
void rma_hook_machine(struct rma_machine *machine);

/* Stores where the unit finds the byte at `address`, which then stays there. Gives how many of the
 * `length` bytes from there follow without a gap, or 0 if the unit cannot reach that byte. */
size_t rma_hook_translate(uintptr_t address, size_t length, uint64_t *device_address);

/* Write back, and drop, the cache lines that cover the range. Only a non-coherent machine needs them
 * to do anything. Each takes effect after the caller's earlier loads and stores, and is complete
 * when it returns: the barriers below need not wait for it. On Arm, put `dsb sy` on both sides.
 * `rma-run --fault non-coherent` can test them: see "A cache under QEMU" in docs/faults.md. */
void rma_hook_clean(uintptr_t address, size_t length);
void rma_hook_invalidate(uintptr_t address, size_t length);

/* For memory and registers alike, these order: earlier loads and stores before later stores;
 * earlier loads before later loads and stores; all earlier accesses before all later ones. */
void rma_hook_release_barrier(void);
void rma_hook_acquire_barrier(void);
void rma_hook_full_barrier(void);

/* Runs after a doorbell is written. Hardware needs nothing here; the model is woken. */
void rma_hook_doorbell(void);

/* Nanoseconds on a monotonic clock. */
uint64_t rma_hook_now(void);

/* Runs in each round of a loop that polls or waits for a lock. Threads that are not preempted yield. */
void rma_hook_relax(void);

/* Masks interrupts, asks `still_idle(argument)`, and if it says yes sleeps until the unit's
 * interrupt, rma_hook_wake or the deadline. It may return early, even at once. An interrupt or a wake
 * that comes after `still_idle` has looked must end the sleep. The interrupt is a level, which the
 * library lowers after this returns. A handler that takes it sooner copies the unit's register at
 * 0x60 to the one at 0x12c until the two read the same. */
void rma_hook_idle(uint64_t deadline, bool (*still_idle)(const void *), const void *argument);

/* Ends the rma_hook_idle of this node's other threads and cores. */
void rma_hook_wake(void);

/* A number that differs between the threads that call the library. */
uintptr_t rma_hook_thread(void);

/* Prints a part of a message: `length` bytes of UTF-8, with no zero after them. */
void rma_hook_print(const char *text, size_t length);

/* Stops the node after an error that has been printed. `status` is from 1 to 255. */
__attribute__((noreturn)) void rma_hook_abort(int status);

/* The one call that goes the other way. It completes all operations, waits for every node, and
 * stops the unit; no interface can be used after it. A kernel calls it before it powers off. */
void rma_leave(void);

#ifdef __cplusplus
}
#endif

#endif
