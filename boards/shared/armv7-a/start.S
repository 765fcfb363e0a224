/* The entry point, translation table and exception vectors of an Armv7-A core with the large address extension. */

#define CPACR_FP_ENABLE     (15 << 20)
#define FPEXC_ENABLE        (1 << 30)
#define MAIR_WRITE_BACK     0xff
#define TTBCR_LONG_FORMAT   (1 << 31)
#define SCTLR_MMU           (1 << 0)
#define SCTLR_DATA_CACHE    (1 << 2)
#define SCTLR_CODE_CACHE    (1 << 12)
#define BLOCK               (1 << 0)
#define INNER_SHAREABLE     (3 << 8)
#define ACCESSED            (1 << 10)

.macro set_register major, minor, operation, value
    ldr     r0, =\value
    mcr     p15, 0, r0, \major, \minor, \operation
.endm

    .file "start.S" /* Or the image would name a temporary file. */
    .syntax unified
    .arm
    .section .boot, "ax"
    .global start
    .type start, %function
start:
    set_register c12, c0, 0, vectors
    set_register c1, c0, 2, CPACR_FP_ENABLE
    isb
    mov     r0, #FPEXC_ENABLE
    vmsr    fpexc, r0

    /* Until the MMU is on, all memory is strongly ordered, and an unaligned access faults. */
    set_register c10, c2, 0, MAIR_WRITE_BACK
    set_register c2, c0, 2, TTBCR_LONG_FORMAT
    ldr     r0, =translation_table
    mov     r1, #0
    mcrr    p15, 0, r0, r1, c2
    isb
    mrc     p15, 0, r0, c1, c0, 0
    ldr     r1, =SCTLR_MMU | SCTLR_DATA_CACHE | SCTLR_CODE_CACHE
    orr     r0, r0, r1
    mcr     p15, 0, r0, c1, c0, 0
    isb

    ldr     sp, =stack_top
    bl      runtime_start

/* The mode in CPSR tells the kind of exception. The address is that of the instruction or of one soon after. */
on_exception:
    ldr     sp, =stack_top
    mrs     r0, cpsr
    mov     r1, lr
    bl      runtime_fault
    .ltorg

    .balign 32
vectors:
    .rept 8
    b       on_exception
    .endr

/* Four blocks of 1 GiB. Only the second is mapped, to itself. */
    .section .rodata
    .balign 32
translation_table:
    .quad 0, (1 << 30) | BLOCK | INNER_SHAREABLE | ACCESSED, 0, 0
