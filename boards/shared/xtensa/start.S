/* The entry point and the exception vectors of an Xtensa core with register windows. All calls are `call8`. */

#define PS_EXCEPTION    (1 << 4)
#define PS_USER         (1 << 5)
#define PS_WINDOWS      (1 << 18)
#define MULSH_OPCODE    0xb2
#define SIGNED_BIT      4       /* MULUH's opcode is the same without it. */

/* The instructions that an emulated one adds: the jump in its vector, and the handler's, which take 3 bytes each. */
#define EXTRA_INSTRUCTIONS (1 + (multiply_high_end - multiply_high) / 3)

/* Makes this the only frame, with an empty stack. */
.macro reset_frames
    movi    a0, 0
    wsr     a0, windowbase
    rsync
    movi    a0, 1
    wsr     a0, windowstart
    l32r    a0, .Lstate
    wsr     a0, ps
    rsync
    /* A frame is spilled below its caller's stack pointer, which it finds below its own. */
    l32r    a0, .Lstack
    addi    a1, a0, -32
    addi    a2, a1, -12
    s32i    a0, a2, 0
    movi    a0, 0
.endm

    .file "start.S" /* Or the image would name a temporary file. */
    .section .boot, "ax"
    .balign 1024
    .global start
start:
    j       1f

    .org 4
.Lstate:        .long PS_WINDOWS | PS_USER
.Lstack:        .long stack_top
.Lvectors:      .long vectors
.Lstart:        .long runtime_start
.Lfault:        .long runtime_fault
.Lregisters:    .long saved_registers
.Lextra:        .long core_extra_instructions
.Lcount:        .long EXTRA_INSTRUCTIONS

1:  reset_frames
    l32r    a2, .Lvectors
    wsr     a2, vecbase
    movi    a2, 1
    wsr     a2, cpenable
    rsync
    l32r    a8, .Lstart
    callx8  a8

on_fault:
    rsr     a0, epc1
    wsr     a0, excsave2
on_illegal_instruction:
    reset_frames
    rsr     a10, exccause
    rsr     a11, excsave2
    l32r    a8, .Lfault
    callx8  a8

/* Every ESP32 has MULSH and MULUH, but no core of QEMU does. This does them when they trap. */
multiply_high:
    wsr     a0, excsave1
    rsr     a0, epc1
    wsr     a0, excsave2
    rsr     a0, exccause
    bnez    a0, on_illegal_instruction
    /* Older frames may still hold a4 to a15. Outside the exception state, touching a15 spills them. */
    l32r    a0, .Lstate
    wsr     a0, ps
    rsync
    or      a15, a15, a15
#ifdef SPILL_EVERY_WINDOW
    /* An operating system does so at any interrupt. This core has 32 registers. */
    rotw    2
    or      a15, a15, a15
    rotw    2
    or      a15, a15, a15
    rotw    -4
#endif
    l32r    a0, .Lregisters
    .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    s32i    a\n, a0, 4 * \n
    .endr

    /* The instruction's three bytes hold 0 and t, s and r, and the opcode. */
    rsr     a2, excsave2
    l8ui    a3, a2, 0
    l8ui    a4, a2, 1
    l8ui    a5, a2, 2
    addi    a2, a2, 3
    wsr     a2, epc1
    extui   a6, a3, 0, 4
    movi    a7, 1 << SIGNED_BIT
    or      a7, a7, a5
    movi    a8, MULSH_OPCODE
    xor     a7, a7, a8
    or      a6, a6, a7
    bnez    a6, on_illegal_instruction
    srli    a3, a3, 4
    addx4   a3, a3, a0
    l32i    a3, a3, 0
    extui   a2, a4, 0, 4
    addx4   a2, a2, a0
    l32i    a2, a2, 0

    /* a10 becomes the high half of the unsigned product of a2 and a3. */
    extui   a6, a2, 0, 16
    extui   a7, a2, 16, 16
    extui   a8, a3, 0, 16
    extui   a9, a3, 16, 16
    mull    a10, a6, a8
    extui   a10, a10, 16, 16
    mull    a11, a7, a8
    add     a11, a11, a10
    extui   a12, a11, 0, 16
    extui   a11, a11, 16, 16
    mull    a13, a6, a9
    add     a13, a13, a12
    extui   a13, a13, 16, 16
    mull    a10, a7, a9
    add     a10, a10, a11
    add     a10, a10, a13

    /* If the product is signed, each negative factor takes the other away. */
    srai    a6, a2, 31
    and     a6, a6, a3
    srai    a7, a3, 31
    and     a7, a7, a2
    add     a6, a6, a7
    extui   a5, a5, SIGNED_BIT, 1
    mull    a6, a6, a5
    sub     a10, a10, a6
    srli    a4, a4, 4
    addx4   a4, a4, a0
    s32i    a10, a4, 0

    l32r    a2, .Lextra
    l32r    a3, .Lcount
    l32i    a4, a2, 0
    add     a4, a4, a3
    s32i    a4, a2, 0
    l32r    a2, .Lstate
    addi    a2, a2, PS_EXCEPTION
    .irp n, 1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    l32i    a\n, a0, 4 * \n
    .endr
    wsr     a2, ps
    rsync
    l32i    a2, a0, 8
    rsr     a0, excsave1
    rfe
multiply_high_end:

    .org 0x400
vectors:
    .org vectors + 0x80 /* A frame that made a `call8` is spilled. */
    s32e    a0, a9, -16
    l32e    a0, a1, -12
    s32e    a1, a9, -12
    s32e    a2, a9, -8
    s32e    a3, a9, -4
    s32e    a4, a0, -32
    s32e    a5, a0, -28
    s32e    a6, a0, -24
    s32e    a7, a0, -20
    rfwo

    .org vectors + 0xc0 /* It is read back. */
    l32e    a0, a9, -16
    l32e    a1, a9, -12
    l32e    a2, a9, -8
    l32e    a7, a1, -12
    l32e    a3, a9, -4
    l32e    a4, a7, -32
    l32e    a5, a7, -28
    l32e    a6, a7, -24
    l32e    a7, a7, -20
    rfwu

    .org vectors + 0x340 /* Any other exception. */
    j       multiply_high

    .org vectors + 0x3c0 /* An exception within another. */
    j       on_fault

    .org vectors + 0x3c4
    .global simulator_call
simulator_call:
    entry   a1, 32
    .byte   0x00, 0x51, 0x00 /* SIMCALL, which LLVM does not know. */
    retw
    .org vectors + 0x3d0

    .section .bss, "aw", @nobits
    .balign 4
    .global core_extra_instructions, core_first_tick
core_extra_instructions:    .zero 4
core_first_tick:            .zero 4
saved_registers:            .zero 64
