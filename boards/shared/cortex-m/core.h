/* Armv6-M to Armv8.1-M. The timer is SysTick, which every profile has in the same place. */
#ifndef CORE_H
#define CORE_H

#include <stdint.h>

#define CORE_INLINE static inline __attribute__((always_inline))
#define CORE_FAULT_CAUSE "CFSR"

#define SYST_CSR (*(volatile uint32_t *)0xE000E010)
#define SYST_RVR (*(volatile uint32_t *)0xE000E014)
#define SYST_CVR (*(volatile uint32_t *)0xE000E018)
#define SYST_ENABLE 1u
#define SYST_TICKINT 2u
#define SYST_CORE_CLOCK 4u
#define SYST_PERIOD (1u << 24)

extern volatile uint32_t systick_wraps;

CORE_INLINE void *core_stack_pointer(void) {
    void *pointer;
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
    return pointer;
}

/* Counts from zero, so that only a run longer than the period is interrupted. */
CORE_INLINE uint64_t core_timer_start(void) {
    systick_wraps = 0;
    SYST_RVR = SYST_PERIOD - 1;
    SYST_CVR = 0;
    SYST_CSR = SYST_ENABLE | SYST_TICKINT | SYST_CORE_CLOCK;
    return 0;
}

CORE_INLINE uint64_t core_timer_stop(void) {
    SYST_CSR = SYST_TICKINT | SYST_CORE_CLOCK;
    __asm__ volatile("isb" ::: "memory"); /* Takes a wrap that is still pending. */
    return (uint64_t)systick_wraps * SYST_PERIOD + (SYST_PERIOD - SYST_CVR) % SYST_PERIOD;
}

CORE_INLINE uintptr_t core_semihost(uintptr_t operation, const void *arguments) {
    register uintptr_t result __asm__("r0") = operation;
    register const void *block __asm__("r1") = arguments;
    __asm__ volatile("bkpt #0xab" : "+r"(result) : "r"(block) : "memory");
    return result;
}

#endif
