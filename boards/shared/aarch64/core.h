/* AArch64 at EL1. The timer is the cycle counter of the performance monitors. */
#ifndef CORE_H
#define CORE_H

#include <stdint.h>

#define CORE_INLINE static inline __attribute__((always_inline))
#define CORE_FAULT_CAUSE "ESR"

CORE_INLINE void *core_stack_pointer(void) {
    void *pointer;
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
    return pointer;
}

CORE_INLINE uint64_t core_timer_start(void) {
    uint64_t cycles;
    __asm__ volatile("isb; mrs %0, pmccntr_el0" : "=r"(cycles)::"memory");
    return cycles;
}

CORE_INLINE uint64_t core_timer_stop(void) { return core_timer_start(); }

CORE_INLINE uintptr_t core_semihost(uintptr_t operation, const void *arguments) {
    register uintptr_t result __asm__("x0") = operation;
    register const void *block __asm__("x1") = arguments;
    __asm__ volatile("hlt #0xf000" : "+r"(result) : "r"(block) : "memory");
    return result;
}

#endif
