/* Armv7-A in Thumb state. The timer is the generic timer, since the cycle counter has only 32 bits. */
#ifndef CORE_H
#define CORE_H

#include <stdint.h>

#define CORE_INLINE static inline __attribute__((always_inline))
#define CORE_FAULT_CAUSE "CPSR"

CORE_INLINE void *core_stack_pointer(void) {
    void *pointer;
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
    return pointer;
}

CORE_INLINE uint64_t core_timer_start(void) {
    uint64_t ticks;
    __asm__ volatile("isb; mrrc p15, 1, %Q0, %R0, c14" : "=r"(ticks)::"memory");
    return ticks;
}

CORE_INLINE uint64_t core_timer_stop(void) { return core_timer_start(); }

CORE_INLINE uintptr_t core_semihost(uintptr_t operation, const void *arguments) {
    register uintptr_t result __asm__("r0") = operation;
    register const void *block __asm__("r1") = arguments;
    __asm__ volatile("svc #0xab" : "+r"(result) : "r"(block) : "lr", "memory");
    return result;
}

#endif
