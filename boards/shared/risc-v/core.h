/* RV32 or RV64 in machine mode. The timer is the cycle counter. */
#ifndef CORE_H
#define CORE_H

#include <stdint.h>

#define CORE_INLINE static inline __attribute__((always_inline))
#define CORE_FAULT_CAUSE "mcause"

/* Naming Zicsr in -march would make GCC miss the libgcc that it has for the core. */
#define READ_CSR(name, value) \
    __asm__ volatile(".option push; .option arch, +zicsr; csrr %0, " name "; .option pop" : "=r"(value)::"memory")

CORE_INLINE void *core_stack_pointer(void) {
    void *pointer;
    __asm__ volatile("mv %0, sp" : "=r"(pointer));
    return pointer;
}

CORE_INLINE uint64_t core_cycles(void) {
#if __riscv_xlen == 64
    uint64_t cycles;
    READ_CSR("mcycle", cycles);
    return cycles;
#else
    uint32_t high, low, high_again;
    do {
        READ_CSR("mcycleh", high);
        READ_CSR("mcycle", low);
        READ_CSR("mcycleh", high_again);
    } while (high != high_again);
    return (uint64_t)high << 32 | low;
#endif
}

#ifdef SECOND_HART
/* The cycles that QEMU has counted, but that two real harts would have spent side by side. */
extern uint64_t core_overlap;
CORE_INLINE uint64_t core_timer_start(void) { return core_cycles() - core_overlap; }
#else
CORE_INLINE uint64_t core_timer_start(void) { return core_cycles(); }
#endif

CORE_INLINE uint64_t core_timer_stop(void) { return core_timer_start(); }

/* In start.S. */
uintptr_t core_semihost(uintptr_t operation, const void *arguments);

#endif
