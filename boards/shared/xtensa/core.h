/* Xtensa with register windows, on QEMU's simulator. The timer gives QEMU's nanoseconds, less those in which start.S
 * stands in for an instruction. */
#ifndef CORE_H
#define CORE_H

#include <stdint.h>

#define CORE_INLINE static inline __attribute__((always_inline))
#define CORE_FAULT_CAUSE "EXCCAUSE"

#define NANOSECONDS_PER_TICK 25

/* In start.S. */
extern volatile uint32_t core_extra_instructions, core_first_tick;

CORE_INLINE void *core_stack_pointer(void) {
    void *pointer;
    __asm__ volatile("mov.n %0, a1" : "=r"(pointer));
    return pointer;
}

CORE_INLINE uint32_t core_ticks(void) {
    uint32_t ticks;
    __asm__ volatile("rsr %0, ccount" : "=r"(ticks)::"memory");
    return ticks;
}

/* A run and a profile set QEMU's clock to different rates, so this times 1,024 instructions. */
CORE_INLINE uint32_t core_instruction_nanoseconds(void) {
    uint32_t turns = 512, start = core_ticks();
    __asm__ volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r"(turns));
    return ((core_ticks() - start) * NANOSECONDS_PER_TICK / 1024 + 2) / 4 * 4;
}

/* A 64-bit product would be a call, which would disturb the painted stack. */
CORE_INLINE uint64_t core_multiply(uint32_t word, uint32_t halfword) {
    return ((uint64_t)((word >> 16) * halfword) << 16) + (word & 0xffff) * halfword;
}

CORE_INLINE uint64_t core_timer_start(void) {
    core_extra_instructions = 0;
    core_first_tick = core_ticks();
    return 0;
}

CORE_INLINE uint64_t core_timer_stop(void) {
    const uint64_t elapsed = core_multiply(core_ticks() - core_first_tick, NANOSECONDS_PER_TICK);
    return elapsed - core_multiply(core_extra_instructions, core_instruction_nanoseconds());
}

/* In simulator.c. */
uintptr_t core_semihost(uintptr_t operation, const void *arguments);

#endif
