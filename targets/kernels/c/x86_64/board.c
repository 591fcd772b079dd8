/* QEMU's `pc`: a 16550, the HPET as the clock, and the PIT and the 8259 for sleep. */
#include "board.h"

enum { UART_DATA = 0x3f8, UART_INTERRUPTS, UART_MODEM = 0x3fc, UART_STATUS };
enum { RECEIVED = 1, ROOM_TO_SEND = 1 << 5, ALL_SENT = 1 << 6 };
enum { PIC_COMMAND = 0x20, PIC_DATA, PIT_COUNTER = 0x40, PIT_MODE = 0x43, EXIT_PORT = 0xf4 };
enum { NANOSECONDS_PER_PIT_TICK = 838, EXCEPTIONS = 32, VECTORS = EXCEPTIONS + 8 };

#define HPET_FEMTOSECONDS_PER_TICK REGISTER(uint32_t, 0xfed00004ul)
#define HPET_CONTROL REGISTER(uint32_t, 0xfed00010ul)
#define HPET_COUNTER(half) REGISTER(uint32_t, 0xfed000f0ul + 4 * (half))
#define APIC_SPURIOUS REGISTER(uint32_t, 0xfee000f0ul)
#define APIC_LINT0 REGISTER(uint32_t, 0xfee00350ul)

/* From start.S. */
extern char traps[], ignore_interrupt[];

static void out(uint16_t port, uint8_t value)
{
    __asm__ volatile("out %0, %1" : : "a"(value), "d"(port) : "memory");
}

static uint8_t in(uint16_t port)
{
    uint8_t value;
    __asm__ volatile("in %1, %0" : "=a"(value) : "d"(port) : "memory");
    return value;
}

static void load_gates(void)
{
    static uint64_t gates[VECTORS][2];
    for (int vector = 0; vector < VECTORS; vector++) {
        uint64_t entry = (uintptr_t)(vector < EXCEPTIONS ? traps + 16 * vector : ignore_interrupt);
        gates[vector][0] = (entry & 0xffff) | 8 << 16 | 0x8eull << 40 | entry >> 16 << 48;
    }
    struct __attribute__((packed)) { uint16_t last; void *start; } table = {sizeof gates - 1, gates};
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");
}

void board_init(void)
{
    load_gates();
    HPET_CONTROL = 1;
    /* The 8259 reaches this core, with the vectors after the exceptions, and needs no EOI. */
    APIC_SPURIOUS = 1 << 8 | (VECTORS - 1);
    APIC_LINT0 = 0x700;
    out(PIC_COMMAND, 0x11);
    out(PIC_DATA, EXCEPTIONS);
    out(PIC_DATA, 1 << 2);
    out(PIC_DATA, 0x03);
    out(PIC_DATA, (uint8_t)~(1 << 0 | 1 << 4));
    out(UART_MODEM, 0x0b);
    out(UART_INTERRUPTS, RECEIVED);
}

void board_send(char byte)
{
    while (!(in(UART_STATUS) & ROOM_TO_SEND)) {}
    out(UART_DATA, byte);
}

void board_release_barrier(void) { __asm__ volatile("" : : : "memory"); }
void board_acquire_barrier(void) { __asm__ volatile("" : : : "memory"); }
void board_full_barrier(void) { __asm__ volatile("mfence" : : : "memory"); }

uint64_t board_now(void)
{
    uint64_t high, low;
    do {
        high = HPET_COUNTER(1);
        low = HPET_COUNTER(0);
    } while (high != HPET_COUNTER(1));
    return (high << 32 | low) * (HPET_FEMTOSECONDS_PER_TICK / 1000000);
}

/* The PIT's 16 bits end it within 55 ms. */
void board_sleep(uint64_t deadline)
{
    uint64_t now = board_now();
    if (deadline <= now)
        return;
    uint64_t ticks = (deadline - now) / NANOSECONDS_PER_PIT_TICK + 1;
    ticks = ticks < UINT16_MAX ? ticks : UINT16_MAX;
    out(PIT_MODE, 0x30);
    out(PIT_COUNTER, ticks);
    out(PIT_COUNTER, ticks >> 8);
    __asm__ volatile("sti; hlt; cli" : : : "memory");
    while (in(UART_STATUS) & RECEIVED)
        in(UART_DATA);
}

/* rma-run reads the status from RAM, since the port cannot give every one. */
void board_power_off(int status)
{
    while (!(in(UART_STATUS) & ALL_SENT)) {}
    __asm__ volatile("movl %0, 0x1000" : : "r"(0x524d4100 | status) : "memory");
    out(EXIT_PORT, status);
    for (;;) {}
}
