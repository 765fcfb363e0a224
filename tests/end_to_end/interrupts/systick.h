/* The timer of a Cortex-M. Its handler saves nothing: the core stacks the FPU's and Helium's state as it does from reset. */
#define CORE_TICKS_PER_TICK 1

#define ICSR (*(volatile uint32_t *)0xE000ED04)
#define ICSR_PENDSTCLR (1u << 25)
#define VTOR (*(volatile uintptr_t *)0xE000ED08)

static void timer_interrupt_after(uint32_t ticks) {
    SYST_CSR = 0;
    ICSR = ICSR_PENDSTCLR;
    /* The handler needs a few ticks to return. */
    SYST_RVR = ticks + 4;
    SYST_CVR = 0;
    SYST_CSR = SYST_ENABLE | SYST_TICKINT | SYST_CORE_CLOCK;
}

static __attribute__((used)) void on_frame(const char *const *frame) {
    SYST_CSR = 0;
    on_timer(frame[6]);
}

static __attribute__((naked)) void handler(void) { __asm__("mov r0, sp\nldr r1, =on_frame\nbx r1\n.ltorg"); }

static void timer_start(void) {
    static _Alignas(1024) uintptr_t vectors[16];
    for (int i = 0; i < 15; i++) vectors[i] = ((volatile uintptr_t *)VTOR)[i];
    vectors[15] = (uintptr_t)handler;
    __asm__ volatile("" ::: "memory");
    VTOR = (uintptr_t)vectors;
    timer_interrupt_after(1);
}

static void timer_stop(void) { SYST_CSR = 0; }
