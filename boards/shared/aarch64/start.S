/* The entry point, translation table and exception vectors of an AArch64 core at EL1. */

#define CPACR_FP_ENABLE     (3 << 20)
#define PMCR_ENABLE         1
#define PMCNTEN_CYCLES      (1 << 31)
#define MAIR_WRITE_BACK     0xff
#define TCR_4_GIB           32
#define TCR_NO_TTBR1        (1 << 23)
#define SCTLR_MMU           (1 << 0)
#define SCTLR_DATA_CACHE    (1 << 2)
#define SCTLR_CHECK_SP      (1 << 3)
#define SCTLR_CODE_CACHE    (1 << 12)
#define BLOCK               (1 << 0)
#define INNER_SHAREABLE     (3 << 8)
#define ACCESSED            (1 << 10)

.macro set_register name, value
    ldr     x0, =\value
    msr     \name, x0
.endm

    .file "start.S" /* Or the image would name a temporary file. */
    .section .boot, "ax"
    .global start
start:
    set_register vbar_el1, vectors
    set_register cpacr_el1, CPACR_FP_ENABLE
    set_register pmcntenset_el0, PMCNTEN_CYCLES
    set_register pmcr_el0, PMCR_ENABLE

    /* Until the MMU is on, all memory is device memory, where an unaligned access faults. */
    set_register mair_el1, MAIR_WRITE_BACK
    set_register tcr_el1, (TCR_4_GIB | TCR_NO_TTBR1)
    set_register ttbr0_el1, translation_table
    isb
    mrs     x0, sctlr_el1
    ldr     x1, =SCTLR_MMU | SCTLR_DATA_CACHE | SCTLR_CODE_CACHE | SCTLR_CHECK_SP
    orr     x0, x0, x1
    msr     sctlr_el1, x0
    isb

    ldr     x0, =stack_top
    mov     sp, x0
    b       runtime_start

on_exception:
    ldr     x0, =stack_top
    mov     sp, x0
    mrs     x0, esr_el1
    mrs     x1, elr_el1
    b       runtime_fault
    .ltorg

    .balign 2048
vectors:
    .rept 16
    b       on_exception
    .balign 128
    .endr

/* Four blocks of 1 GiB. Only the second is mapped, to itself. */
    .section .rodata
    .balign 64
translation_table:
    .quad 0, (1 << 30) | BLOCK | INNER_SHAREABLE | ACCESSED, 0, 0
