/* QEMU's RISC-V `virt`: a 16550, a CLINT and a PLIC. */
#include "board.h"

#define FINISHER REGISTER(uint32_t, 0x100000)

/* In halves, since RV32 has no access of 64 bits. */
#define TIME_COMPARE(half) REGISTER(uint32_t, 0x2004000 + 4 * (half))
#define TIME(half) REGISTER(uint32_t, 0x200bff8 + 4 * (half))
#define NANOSECONDS_PER_TICK 100

#define UART_SOURCE 10
#define PLIC_PRIORITY REGISTER(uint32_t, 0xc000000 + 4 * UART_SOURCE)
#define PLIC_ENABLE REGISTER(uint32_t, 0xc002000)
#define PLIC_THRESHOLD REGISTER(uint32_t, 0xc200000)
#define PLIC_CLAIM REGISTER(uint32_t, 0xc200004)

#define UART_DATA REGISTER(uint8_t, 0x10000000)
#define UART_INTERRUPTS REGISTER(uint8_t, 0x10000001)
#define UART_STATUS REGISTER(uint8_t, 0x10000005)
enum { RECEIVED = 1, ROOM_TO_SEND = 1 << 5, ALL_SENT = 1 << 6 };

/* In `mie`. With interrupts masked, a source ends `wfi` and does not trap. */
enum { TIMER = 1 << 7, EXTERNAL = 1 << 11 };

void board_init(void)
{
    PLIC_PRIORITY = 1;
    PLIC_ENABLE = 1 << UART_SOURCE;
    PLIC_THRESHOLD = 0;
    UART_INTERRUPTS = RECEIVED;
    __asm__ volatile("csrw mie, %0" : : "r"(TIMER | EXTERNAL));
}

void board_send(char byte)
{
    while (!(UART_STATUS & ROOM_TO_SEND)) {}
    UART_DATA = byte;
}

void board_release_barrier(void) { __asm__ volatile("fence iorw, ow" : : : "memory"); }
void board_acquire_barrier(void) { __asm__ volatile("fence ir, iorw" : : : "memory"); }
void board_full_barrier(void) { __asm__ volatile("fence iorw, iorw" : : : "memory"); }

uint64_t board_now(void)
{
    uint64_t high, low;
    do {
        high = TIME(1);
        low = TIME(0);
    } while (high != TIME(1));
    return (high << 32 | low) * NANOSECONDS_PER_TICK;
}

void board_sleep(uint64_t deadline)
{
    uint64_t ticks = deadline / NANOSECONDS_PER_TICK + 1;
    TIME_COMPARE(1) = ticks >> 32;
    TIME_COMPARE(0) = ticks;
    __asm__ volatile("wfi" : : : "memory");
    uint32_t source = PLIC_CLAIM;
    if (source) {
        while (UART_STATUS & RECEIVED)
            (void)UART_DATA;
        PLIC_CLAIM = source;
    }
}

void board_power_off(int status)
{
    while (!(UART_STATUS & ALL_SENT)) {}
    FINISHER = status ? (uint32_t)status << 16 | 0x3333 : 0x5555;
    for (;;) {}
}
