/* A process on x86-64 or Arm. It has no timer that would count instructions. */
#ifndef CORE_H
#define CORE_H

#include <stdint.h>

#define CORE_INLINE static inline __attribute__((always_inline))

CORE_INLINE void *core_stack_pointer(void) {
    void *pointer;
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %0" : "=r"(pointer));
#else
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
#endif
    return pointer;
}

CORE_INLINE uint64_t core_timer_start(void) { return 0; }

CORE_INLINE uint64_t core_timer_stop(void) { return 0; }

#endif
