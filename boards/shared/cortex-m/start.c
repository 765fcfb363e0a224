/* The vector table and handlers of a Cortex-M. */
#include "core.h"
#include "runtime.h"

#define CCR (*(volatile uint32_t *)0xE000ED14)
#define CCR_UNALIGN_TRP (1u << 3)
#define CFSR (*(volatile uint32_t *)0xE000ED28)
#define CPACR (*(volatile uint32_t *)0xE000ED88)
#define CPACR_CP10_CP11_FULL_ACCESS (0xFu << 20)

extern uint8_t stack_top[];

volatile uint32_t systick_wraps;

/* A board defines this for what its chip needs first. It runs before .data and .bss are set up. */
__attribute__((weak)) void chip_start(void) {}

void start(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    CPACR |= CPACR_CP10_CP11_FULL_ACCESS;
    __asm__ volatile("dsb; isb" ::: "memory");
#endif
#ifdef __ARM_ARCH_8M_BASE__
    CCR |= CCR_UNALIGN_TRP; /* Always so on a Cortex-M23, but not on the M33 that stands in for it. */
#endif
    chip_start();
    runtime_start();
}

static __attribute__((used)) void report_fault(uint32_t pc) {
#if __ARM_ARCH_ISA_THUMB >= 2
    runtime_fault(CFSR, pc);
#else
    runtime_fault(0, pc); /* The baseline profiles record no cause. */
#endif
}

/* Takes the return address from the exception frame, then moves to a stack that is known to be good. */
static __attribute__((naked)) void on_fault(void) {
    __asm__("ldr r0, [sp, #24]\n"
            "ldr r1, =stack_top\n"
            "mov sp, r1\n"
            "bl report_fault\n"
            ".ltorg");
}

static void on_systick(void) { systick_wraps++; }

static const struct {
    void *initial_stack;
    void (*reset)(void);
    void (*faults[13])(void);
    void (*systick)(void);
} vector_table __attribute__((used, section(".boot"))) = {stack_top, start, {[0 ... 12] = on_fault}, on_systick};
