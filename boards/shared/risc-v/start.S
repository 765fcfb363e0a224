/* The entry point and trap handler of a RISC-V core in machine mode. */

#define MSTATUS_VS_INITIAL (1 << 9)
#define MSTATUS_FS_INITIAL (1 << 13)
#define SOFTWARE_INTERRUPT (1 << 3)

    .file "start.S" /* Or the image would name a temporary file. */
    .option arch, +zicsr

    .section .boot, "ax"
    .global start
start:
    la      t0, on_trap
    csrw    mtvec, t0
    /* A core without these units ignores the bits. */
    li      t0, MSTATUS_FS_INITIAL | MSTATUS_VS_INITIAL
    csrs    mstatus, t0
#ifdef SECOND_HART
    csrsi   mie, SOFTWARE_INTERRUPT
    csrr    t0, mhartid
    bnez    t0, await_first_task
#endif
    la      sp, stack_top
    tail    runtime_start

#ifdef SECOND_HART
/* It has no stack until then, since hart 0 is clearing .bss. */
await_first_task:
    wfi
    csrr    t0, mip
    andi    t0, t0, SOFTWARE_INTERRUPT
    beqz    t0, await_first_task
    lw      sp, second_stack_top
    tail    second_hart
#endif

    .balign 4
on_trap:
    csrr    a0, mcause
    csrr    a1, mepc
    la      sp, stack_top
    tail    runtime_fault

/* The host knows the call by these three instructions, uncompressed and within one page. */
    .text
    .balign 16
    .option norvc
    .global core_semihost
core_semihost:
    slli    x0, x0, 31
    ebreak
    srai    x0, x0, 7
    ret
