/* Start-up and a console for QEMU's mps2-an386, a Cortex-M4. On a real part, the vendor's SDK does this. */
#include "board.h"

#include <stdbool.h>
#include <stdint.h>

#define CPACR (*(volatile uint32_t *)0xE000ED88)
#define CPACR_FPU_ON (0xFu << 20)

/* Semihosting's operations, and its reasons to exit. */
enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18, APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };

extern uint8_t data_start[], data_end[], data_image[], bss_start[], bss_end[];
int main(void);

static void semihost(uintptr_t operation, uintptr_t argument) {
    __asm__ volatile("mov r0, %0; mov r1, %1; bkpt #0xab" : : "r"(operation), "r"(argument) : "r0", "r1", "memory");
}

void board_print(const char *text) { semihost(SYS_WRITE0, (uintptr_t)text); }

void board_print_number(int number) {
    char text[12];
    char *start = &text[sizeof text - 1];
    *start = '\0';
    int rest = number < 0 ? -number : number;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0) *--start = '-';
    board_print(start);
}

static void stop(bool succeeded) {
    for (;;) semihost(SYS_EXIT, succeeded ? APPLICATION_EXIT : RUN_TIME_ERROR);
}

void reset(void) {
    /* A library for cortex-m4f may use the FPU's registers, even in an integer model. */
    CPACR |= CPACR_FPU_ON;
    __asm__ volatile("dsb; isb" ::: "memory");
    __builtin_memcpy(data_start, data_image, (uintptr_t)data_end - (uintptr_t)data_start);
    __builtin_memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    stop(main() == 0);
}

static void fault(void) { stop(false); }

__attribute__((weak)) void board_on_tick(void) { fault(); }

/* The table starts at exception 1, since link.ld puts the stack pointer before it. SysTick is exception 15. */
static void (*const vectors[])(void) __attribute__((used, section(".vectors"))) = {
    reset, fault, fault, [15 - 1] = board_on_tick,
};
