/* QEMU's `mps2-an386`: a CMSDK UART and timer, the FPGA's counters and the NVIC. */
#include "board.h"

#define UART_DATA REGISTER(uint32_t, 0x40004000)
#define UART_STATE REGISTER(uint32_t, 0x40004004)
#define UART_CONTROL REGISTER(uint32_t, 0x40004008)
#define UART_CLEAR REGISTER(uint32_t, 0x4000400c)
#define UART_DIVIDER REGISTER(uint32_t, 0x40004010)
enum { NO_ROOM_TO_SEND = 1, RECEIVED = 1 << 1 };

#define TIMER_CONTROL REGISTER(uint32_t, 0x40000000)
#define TIMER_VALUE REGISTER(uint32_t, 0x40000004)
#define TIMER_RELOAD REGISTER(uint32_t, 0x40000008)
#define TIMER_CLEAR REGISTER(uint32_t, 0x4000000c)
#define SECONDS REGISTER(uint32_t, 0x40028010)
#define TICKS REGISTER(uint32_t, 0x40028018)
enum { TICKS_PER_SECOND = 25000000, NANOSECONDS_PER_TICK = 40 };

#define NVIC_ENABLE REGISTER(uint32_t, 0xe000e100)
#define NVIC_CLEAR REGISTER(uint32_t, 0xe000e280)
#define CPU_ID REGISTER(uint32_t, 0xe000ed00)
enum { UART_AND_TIMER = 1 << 0 | 1 << 8 };

/* With interrupts masked, a source ends `wfi` and does not trap. */
void board_init(void)
{
    UART_DIVIDER = TICKS_PER_SECOND / 115200;
    UART_CONTROL = 0xb;
    /* QEMU offers a byte that came before the receiver was on only after a read. */
    (void)UART_DATA;
    TIMER_RELOAD = UINT32_MAX;
    NVIC_ENABLE = UART_AND_TIMER;
}

void board_send(char byte)
{
    while (UART_STATE & NO_ROOM_TO_SEND) {}
    UART_DATA = (uint8_t)byte;
}

void board_release_barrier(void) { __asm__ volatile("dmb" : : : "memory"); }
void board_acquire_barrier(void) { board_release_barrier(); }

/* With one processor QEMU leaves barriers out, but reading a device takes a lock of the host's. */
void board_full_barrier(void)
{
    board_release_barrier();
    (void)CPU_ID;
    board_acquire_barrier();
}

/* The count of ticks wraps in 172 s, and the count of seconds says how often it has. */
uint64_t board_now(void)
{
    uint64_t roughly = (uint64_t)SECONDS * TICKS_PER_SECOND;
    return (roughly + (int32_t)(TICKS - (uint32_t)roughly)) * NANOSECONDS_PER_TICK;
}

void board_sleep(uint64_t deadline)
{
    uint64_t now = board_now();
    if (deadline <= now)
        return;
    uint64_t ticks = (deadline - now) / NANOSECONDS_PER_TICK + 1;
    TIMER_VALUE = ticks < UINT32_MAX ? ticks : UINT32_MAX;
    TIMER_CONTROL = 0x9;
    __asm__ volatile("dsb; wfi" : : : "memory");
    TIMER_CONTROL = 0;
    TIMER_CLEAR = 1;
    /* In this order: a line that is high stays pending, and the next byte comes after the read. */
    UART_CLEAR = RECEIVED;
    __asm__ volatile("dsb" : : : "memory");
    NVIC_CLEAR = UART_AND_TIMER;
    (void)UART_DATA;
}

/* By semihosting's SYS_EXIT_EXTENDED. */
void board_power_off(int status)
{
    uint32_t block[] = {0x20026, status};
    while (UART_STATE & NO_ROOM_TO_SEND) {}
    __asm__ volatile("mov r1, %0; mov r0, #0x20; bkpt #0xab" : : "r"(block) : "r0", "r1", "memory");
    for (;;) {}
}
