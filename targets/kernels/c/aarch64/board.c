/* QEMU's aarch64 `virt`: a PL011, a GICv2 and the virtual timer. */
#include "board.h"

#define UART_DATA REGISTER(uint32_t, 0x9000000)
#define UART_FLAGS REGISTER(uint32_t, 0x9000018)
#define UART_CONTROL REGISTER(uint32_t, 0x9000030)
#define UART_INTERRUPTS REGISTER(uint32_t, 0x9000038)
enum { BUSY = 1 << 3, NOTHING_RECEIVED = 1 << 4, NO_ROOM_TO_SEND = 1 << 5 };

enum { TIMER_SOURCE = 27, UART_SOURCE = 33 };
#define GICD_CTLR REGISTER(uint32_t, 0x8000000)
#define GICD_ISENABLER(source) REGISTER(uint32_t, 0x8000100 + (source) / 32 * 4)
#define GICD_ITARGETSR(source) REGISTER(uint8_t, 0x8000800 + (source))
#define GICC_CTLR REGISTER(uint32_t, 0x8010000)
#define GICC_PMR REGISTER(uint32_t, 0x8010004)

#define SECOND 1000000000ull

/* With interrupts masked, a source ends `wfi` and does not trap. */
void board_init(void)
{
    UART_CONTROL = 0x301;
    UART_INTERRUPTS = 1 << 4 | 1 << 6;
    GICD_ITARGETSR(UART_SOURCE) = 1;
    GICD_ISENABLER(UART_SOURCE) = 1 << UART_SOURCE % 32;
    GICD_ISENABLER(TIMER_SOURCE) = 1 << TIMER_SOURCE;
    GICD_CTLR = 1;
    GICC_PMR = 0xff;
    GICC_CTLR = 1;
}

void board_send(char byte)
{
    while (UART_FLAGS & NO_ROOM_TO_SEND) {}
    UART_DATA = (uint8_t)byte;
}

void board_release_barrier(void) { __asm__ volatile("dmb osh" : : : "memory"); }
void board_acquire_barrier(void) { __asm__ volatile("dmb oshld" : : : "memory"); }
void board_full_barrier(void) { __asm__ volatile("dmb sy" : : : "memory"); }

static uint64_t ticks_per_second(void)
{
    uint64_t rate;
    __asm__("mrs %0, cntfrq_el0" : "=r"(rate));
    return rate;
}

uint64_t board_now(void)
{
    uint64_t ticks, rate = ticks_per_second();
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks / rate * SECOND + ticks % rate * SECOND / rate;
}

void board_sleep(uint64_t deadline)
{
    uint64_t rate = ticks_per_second();
    uint64_t ticks = deadline / SECOND * rate + deadline % SECOND * rate / SECOND + 1;
    __asm__ volatile("msr cntv_cval_el0, %0; msr cntv_ctl_el0, %1; isb; dsb sy; wfi"
                     : : "r"(ticks), "r"(1ul) : "memory");
    while (!(UART_FLAGS & NOTHING_RECEIVED))
        (void)UART_DATA;
}

/* By semihosting's SYS_EXIT. */
void board_power_off(int status)
{
    uint64_t block[] = {0x20026, status};
    while (UART_FLAGS & BUSY) {}
    __asm__ volatile("mov x1, %0; mov x0, #0x18; hlt #0xf000" : : "r"(block) : "x0", "x1", "memory");
    for (;;) {}
}
