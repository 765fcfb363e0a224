/* A library whose first input word chooses how it behaves, so that the harness's findings can be checked. */
#include <stddef.h>
#include <stdint.h>

enum { COUNT_RUNS, SPIN, USE_STACK, OVERRUN_ARENA, UNDERRUN_STATE, FAIL, TRAP, HANG, SHOW_SCRATCH, VECTOR_BYTES };

void *memmove(void *destination, const void *source, size_t size);

/* Is right only if the start-up code copied .data. */
static volatile uint32_t step = 3;

void probe_reset(void *state) { *(uint32_t *)state = 100; }

/* Two instructions for each turn. */
static void spin(uintptr_t turns) {
#if defined(__arm__)
    __asm__ volatile(".syntax unified\n1: subs %0, #1; bne 1b" : "+l"(turns)::"cc");
#elif defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns)::"cc");
#elif defined(__riscv)
    __asm__ volatile("1: addi %0, %0, -1; bnez %0, 1b" : "+r"(turns));
#elif defined(__XTENSA__)
    /* Each pass is two turns. Its `mulsh a8, a8, a8` must count as one instruction, though the board does it in a trap. */
    uintptr_t passes = (turns + 1) / 2;
    __asm__ volatile("1: .byte 0x80, 0x88, 0xb2\n nop\n addi %0, %0, -1\n bnez %0, 1b" : "+r"(passes)::"a8");
#else
    (void)turns;
#endif
}

static __attribute__((noinline)) void use_stack(void) {
    volatile uint8_t frame[600];
    for (size_t i = 0; i < sizeof frame; i++) frame[i] = 0;
}

int probe_run(void *arena, void *state) {
    uint32_t *words = arena, argument = words[1], *result = &words[2];
    *result = 0;
    switch (words[0]) {
    case COUNT_RUNS: *(uint32_t *)state += step; memmove(result, state, argument); break;
    case SPIN: spin(argument); break;
    case USE_STACK: use_stack(); break;
    case OVERRUN_ARENA: ((uint8_t *)arena)[16] = 0; break;
    case UNDERRUN_STATE: ((uint8_t *)state)[-1] = 0; break;
    case FAIL: return -7;
#ifdef __XTENSA__
    /* Clang would call `abort`. */
    case TRAP: __asm__ volatile("ill"); break;
#else
    case TRAP: __builtin_trap();
#endif
    case HANG: for (;;) __asm__ volatile("");
    case SHOW_SCRATCH: *result = words[3]; break;
#ifdef __riscv
    case VECTOR_BYTES: __asm__ volatile(".option arch, +zicsr; csrr %0, 0xc22" : "=r"(*result)); break;
#endif
    }
    return 0;
}
