/* The kernel's drivers, for the board that QEMU has for each target. They know nothing of kernel-rma. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define REGISTER(type, address) (*(volatile type *)(address))

void board_init(void);

void board_send(char byte);
void board_print(const char *text);
void board_print_number(uint64_t number, unsigned base);

/* Fences for memory and devices alike. */
void board_release_barrier(void);
void board_acquire_barrier(void);
void board_full_barrier(void);

/* Nanoseconds since reset. */
uint64_t board_now(void);

/* Sleeps until the deadline, or until a byte has come in since the last sleep. It may end sooner. */
void board_sleep(uint64_t deadline);

_Noreturn void board_power_off(int status);
_Noreturn void board_report_trap(uintptr_t cause, uintptr_t pc);

#endif
