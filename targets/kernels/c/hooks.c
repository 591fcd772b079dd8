/* All that ties kernel-rma to this kernel, which has one thread and no paging. */
#include <kernel_rma_hooks.h>

#include "board.h"

#define LINE 64

/* The byte on the serial line that wakes the model of the unit. */
#define WAKE_MODEL 0xff

/* From sections.ld. */
extern char ram_start[], unit_registers[], arena_start[], arena_end[];

/* The start of the block that rma-run shares with the node. Hardware needs none of it. */
extern volatile struct {
    uint32_t model_asleep;
    /* 1 under `--fault non-coherent`. */
    uint32_t cache;
    uint32_t unused[12];
    /* How far the unit's own copy of RAM lies past the CPU's, or 0 if it has none. */
    uint64_t cache_distance;
} handoff;

void rma_hook_machine(struct rma_machine *machine)
{
    machine->registers = unit_registers;
    machine->arena = arena_start;
    machine->arena_size = (uintptr_t)arena_end - (uintptr_t)arena_start;
    machine->shared = ram_start;
    machine->shared_size = (uintptr_t)arena_end - (uintptr_t)ram_start;
    machine->non_coherent = handoff.cache == 1;
}

size_t rma_hook_translate(uintptr_t address, size_t length, uint64_t *device_address)
{
    uintptr_t end = (uintptr_t)arena_end;
    if (address < (uintptr_t)ram_start || address >= end)
        return 0;
    *device_address = address;
    return length < end - address ? length : end - address;
}

/* QEMU has no cache, so this stands where a board has its instruction for one line. */
static void move_line(uintptr_t to, uintptr_t from)
{
    for (size_t at = 0; to != from && at < LINE; at += sizeof(uintptr_t))
        REGISTER(uintptr_t, to + at) = REGISTER(uintptr_t, from + at);
}

void rma_hook_clean(uintptr_t address, size_t length)
{
    for (uintptr_t line = address / LINE * LINE; length && line < address + length; line += LINE)
        move_line(line + handoff.cache_distance, line);
}

void rma_hook_invalidate(uintptr_t address, size_t length)
{
    for (uintptr_t line = address / LINE * LINE; length && line < address + length; line += LINE)
        move_line(line, line + handoff.cache_distance);
}

void rma_hook_release_barrier(void) { board_release_barrier(); }
void rma_hook_acquire_barrier(void) { board_acquire_barrier(); }
void rma_hook_full_barrier(void) { board_full_barrier(); }

/* Hardware needs none of this. */
void rma_hook_doorbell(void)
{
    /* Pairs with the model's fence, between setting the word and its last look. */
    rma_hook_full_barrier();
    if (handoff.model_asleep) {
        handoff.model_asleep = 0;
        rma_hook_release_barrier();
        board_send((char)WAKE_MODEL);
    }
}

uint64_t rma_hook_now(void) { return board_now(); }

/* Interrupts are always masked here, so one that comes after the look stays pending. */
void rma_hook_idle(uint64_t deadline, bool (*still_idle)(const void *), const void *argument)
{
    if (still_idle(argument))
        board_sleep(deadline);
    /* What the interrupt announced is read only after it is cleared. */
    rma_hook_full_barrier();
}

/* There is no other thread to yield to, to wake, or to tell apart. */
void rma_hook_relax(void) {}
void rma_hook_wake(void) {}
uintptr_t rma_hook_thread(void) { return 0; }

void rma_hook_print(const char *text, size_t length)
{
    while (length--)
        board_send(*text++);
}

void rma_hook_abort(int status) { board_power_off(status); }
