/* The RP2040's ROM copies the first 256 bytes of flash to RAM, checks them and runs them. They map the flash into
   memory with the plain read command that every such chip has, and enter the vector table that follows them. */

#define SSI             0x18000000
#define CTRLR0          0x00
#define CTRLR1          0x04
#define SSIENR          0x08
#define BAUDR           0x14
#define SPI_CTRLR0      0xf4
#define VTOR            0xe000ed08

#define FRAMES_OF_32    (31 << 16)
#define EEPROM_READ     (3 << 8)
#define COMMAND_03H     (0x03 << 24)
#define COMMAND_OF_8    (2 << 8)
#define ADDRESS_OF_24   (6 << 2)

    .file "second_stage.S" /* Or the image would name a temporary file. */
    .syntax unified
    .thumb
    .section .second_stage, "ax"

    adr     r2, writes
    movs    r3, #(writes_end - writes) / 8
1:  ldmia   r2!, {r0, r1}
    str     r1, [r0]
    subs    r3, #1
    bne     1b

    /* The last value was the vector table's address. */
    ldr     r0, [r1]
    mov     sp, r0
    ldr     r0, [r1, #4]
    bx      r0

    .balign 4
writes:
    .word SSI + SSIENR,     0 /* It takes settings only while it is off. */
    .word SSI + BAUDR,      4
    .word SSI + CTRLR0,     FRAMES_OF_32 | EEPROM_READ
    .word SSI + CTRLR1,     0 /* One frame for each read. */
    .word SSI + SPI_CTRLR0, COMMAND_03H | COMMAND_OF_8 | ADDRESS_OF_24
    .word SSI + SSIENR,     1
    .word VTOR,             0x10000100
writes_end:

    /* CRC-32/MPEG-2 of the bytes before it. After a change, the test of this board gives the new value. */
    .org 252
    .word 0x7c4813f4
