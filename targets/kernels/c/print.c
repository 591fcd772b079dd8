#include "board.h"

void board_print(const char *text)
{
    while (*text)
        board_send(*text++);
}

void board_print_number(uint64_t number, unsigned base)
{
    if (number >= base)
        board_print_number(number / base, base);
    board_send("0123456789abcdef"[number % base]);
}

void board_report_trap(uintptr_t cause, uintptr_t pc)
{
    board_print("trap: cause 0x");
    board_print_number(cause, 16);
    board_print(", pc 0x");
    board_print_number(pc, 16);
    board_print("\n");
    board_power_off(139);
}
