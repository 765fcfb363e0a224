/* The hook for two RISC-V harts. Hart 0 runs the even tasks and hart 1 the odd ones. Each sleeps until the other
 * raises its software interrupt, which ends a `wfi` but is never taken. */
#include <stdint.h>

#include "config.h"
#include "core.h"

/* The CLINT has a word for each hart. */
#define SOFTWARE_INTERRUPT ((volatile uint32_t *)0x2000000)

static struct {
    void (*task)(void *context, int index);
    void *context;
    int count;
} job;

/* start.S moves hart 1 to the top of this stack when it is first woken. */
static _Alignas(16) uint8_t stack[(BUNDLE_CONSTANT(STACK_SIZE) + 256) / 16 * 16];
uint8_t *const second_stack_top = stack + sizeof stack;

/* Orders accesses to memory and to devices alike. */
static void fence(void) { __asm__ volatile("fence" ::: "memory"); }

static void wake(int hart) {
    fence();
    SOFTWARE_INTERRUPT[hart] = 1;
}

static void sleep_until_woken(int self) {
    while (SOFTWARE_INTERRUPT[self] == 0) __asm__ volatile("wfi");
    SOFTWARE_INTERRUPT[self] = 0;
    fence();
}

static void run_share(int hart) {
    for (int index = hart; index < job.count; index += 2) job.task(job.context, index);
}

_Noreturn void second_hart(void) {
    for (;;) {
        sleep_until_woken(1);
        run_share(1);
        wake(0);
    }
}

#if COUNTS_INSTRUCTIONS
/* QEMU keeps one count for both harts. So they take turns, and the timer leaves out the shorter turn. */
static void run_shares(void) {
    uint64_t start = core_cycles();
    wake(1);
    sleep_until_woken(0);
    uint64_t middle = core_cycles();
    run_share(0);
    uint64_t theirs = middle - start, own = core_cycles() - middle;
    core_overlap += own < theirs ? own : theirs;
}
#else
static void run_shares(void) {
    wake(1);
    run_share(0);
    sleep_until_woken(0);
}
#endif

uint64_t core_overlap;

void BUNDLE_FUNCTION(parallel_for)(void (*task)(void *context, int index), void *context, int count) {
    job.task = task;
    job.context = context;
    job.count = count;
    run_shares();
}
