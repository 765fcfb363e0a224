/* The timer of QEMU's RV32 `virt`. GCC saves the integer and float registers, and the handler saves the rest. */
#define CORE_TICKS_PER_TICK 100

#define MTIMECMP (*(volatile uint64_t *)0x2004000)
#define MTIME (*(volatile uint64_t *)0x200BFF8)
#define MIE_TIMER (1u << 7)
#define MSTATUS_MIE (1u << 3)

#define WITH(extension, text) ".option push; .option arch, " extension "; " text "; .option pop"
#define WRITE_CSR(operation, value) __asm__ volatile(WITH("+zicsr", operation ", %0")::"r"(value) : "memory")
#define FOR_EACH_GROUP(move) ".irp group, v0, v8, v16, v24; " move " \\group, (%0); addi %0, %0, 128; .endr"

static void timer_interrupt_after(uint32_t ticks) {
    /* The handler needs a few ticks to return. */
    MTIMECMP = MTIME + ticks + 6;
}

static void keeping_vectors(const char *interrupted) {
#ifdef SAVES_VECTORS
    static uint8_t registers[32 * 16];
    uint8_t *at = registers;
    uint32_t length, type, control, start;
    __asm__ volatile(WITH("+v", "csrr %0, vl; csrr %1, vtype; csrr %2, vcsr; csrrw %3, vstart, x0")
                     : "=r"(length), "=r"(type), "=r"(control), "=r"(start));
    __asm__ volatile(WITH("+v", FOR_EACH_GROUP("vs8r.v")) : "+r"(at)::"memory");
    on_timer(interrupted);
    at = registers;
    __asm__ volatile(WITH("+v", FOR_EACH_GROUP("vl8r.v")) : "+r"(at)::"memory");
    __asm__ volatile(WITH("+v", "vsetvl x0, %0, %1; csrw vcsr, %2; csrw vstart, %3")
                     ::"r"(length), "r"(type), "r"(control), "r"(start));
#else
    on_timer(interrupted);
#endif
}

static __attribute__((interrupt("machine"), aligned(4))) void handler(void) {
    int32_t cause;
    const char *interrupted;
    READ_CSR("mcause", cause);
    READ_CSR("mepc", interrupted);
    if (cause >= 0) runtime_fault((uintptr_t)cause, (uintptr_t)interrupted);
    keeping_vectors(interrupted);
}

static void timer_start(void) {
    WRITE_CSR("csrw mtvec", handler);
    timer_interrupt_after(1);
    WRITE_CSR("csrs mie", MIE_TIMER);
    WRITE_CSR("csrs mstatus", MSTATUS_MIE);
}

static void timer_stop(void) { WRITE_CSR("csrc mstatus", MSTATUS_MIE); }
