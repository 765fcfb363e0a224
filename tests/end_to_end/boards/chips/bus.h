/* Runs a chip's start-up code on QEMU's mps2-an385 against a model of that chip's registers. The MPU forbids their
   addresses, and the fault handler does each 16-bit load or store through the model. */
#include <stdbool.h>
#include <stdint.h>

#define SYSTEM(address) (*(volatile uint32_t *)(address))
#define VTOR SYSTEM(0xE000ED08)
#define CFSR SYSTEM(0xE000ED28)
#define MMFAR SYSTEM(0xE000ED34)
#define MPU_CTRL SYSTEM(0xE000ED94)
#define MPU_RBAR SYSTEM(0xE000ED9C)
#define MPU_RASR SYSTEM(0xE000EDA0)
#define MMFAR_IS_VALID 0x80

#define CHECK(condition) ((condition) ? (void)0 : finish("failed: " #condition "\n", 1))

static uint32_t load(uint32_t address);
static void store(uint32_t address, uint32_t value);
static void test(void);

static void semihost(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt #0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static _Noreturn void finish(const char *message, uint32_t status) {
    semihost(0x04, message);
    for (;;) semihost(0x20, (const uint32_t[]){0x20026, status});
}

struct frame {
    uint32_t r4_to_r7[4], exception_return, r0_to_r3[4], r12, lr;
    const uint16_t *pc;
};

static __attribute__((used)) void emulate(struct frame *frame) {
    uint16_t instruction = *frame->pc++;
    bool is_word_access = instruction >> 12 == 0x6 || (instruction & 0xF600) == 0x5000;
    CHECK((CFSR & MMFAR_IS_VALID) && is_word_access);
    uint32_t address = MMFAR, *data = (instruction & 4 ? frame->r4_to_r7 : frame->r0_to_r3) + (instruction & 3);
    CFSR = CFSR;
    if (instruction & 0x0800) *data = load(address);
    else store(address, *data);
}

static __attribute__((naked)) void on_fault(void) { __asm__("push {r4-r7, lr}; mov r0, sp; bl emulate; pop {r4-r7, pc}"); }

void start(void) {
    /* Two regions of 256 MiB with no access, over the default map. */
    MPU_RBAR = 0x10000000 | 1 << 4 | 0;
    MPU_RASR = 27 << 1 | 1;
    MPU_RBAR = 0x40000000 | 1 << 4 | 1;
    MPU_RASR = 27 << 1 | 1;
    MPU_CTRL = 1 << 2 | 1;
    __asm__ volatile("dsb; isb" ::: "memory");
    test();
    finish("passed\n", 0);
}

static void *const vectors[] __attribute__((used, section(".vectors"))) = {(void *)0x20100000, start, on_fault, on_fault};
