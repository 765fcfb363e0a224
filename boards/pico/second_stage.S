/* The RP2040's ROM copies the first 256 bytes of flash to RAM, checks them and runs them. They map the Pico's W25Q16JV
   into memory with continuous quad reads, as the Pico SDK does, and enter the vector table that follows them.

   A word that misses the cache then takes 20 clocks of the flash, at half the core's rate. */

#define PADS            0x40020000
#define PAD_SCLK        0x04
#define PAD_SD0         0x08
#define DRIVE_8MA       (2 << 4)
#define SLEW_FAST       (1 << 0)
#define SCHMITT         (1 << 1)

#define SSI             0x18000000
#define CTRLR0          0x00
#define CTRLR1          0x04
#define SSIENR          0x08
#define BAUDR           0x14
#define SR              0x28
#define DR0             0x60
#define RX_SAMPLE_DLY   0xf0
#define SPI_CTRLR0      0xf4

/* Fields of CTRLR0. */
#define QUAD            (2 << 21)
#define FRAME_BITS(n)   (((n) - 1) << 16)
#define EEPROM_READ     (3 << 8)

/* Bit numbers in SR. */
#define BUSY            0
#define TX_EMPTY        2
#define RX_NOT_EMPTY    3

/* Fields of SPI_CTRLR0. The address has 24 bits, and the mode byte follows it. */
#define XIP_CMD(byte)   ((byte) << 24)
#define DUMMY_CLOCKS    (4 << 11)
#define COMMAND_OF_8    (2 << 8)
#define ADDRESS_OF_32   (8 << 2)
#define SERIAL_COMMAND  1
#define ALL_QUAD        2

/* The flash's commands, and bit numbers in its two status registers. */
#define WRITE_STATUS    0x01
#define READ_STATUS_1   0x05
#define WRITE_ENABLE    0x06
#define READ_STATUS_2   0x35
#define QUAD_IO_READ    0xeb
#define WRITING         0
#define QUAD_ENABLE     1

/* After a read with this mode byte, the flash takes the next address with no command. */
#define CONTINUE        0xa0

#define VECTORS         0x10000100
#define VTOR            0xe000ed08

    .file "second_stage.S" /* Or the image would name a temporary file. */
    .syntax unified
    .thumb
    .section .second_stage, "ax"

    /* A strong, fast clock, and data inputs without the delay of a Schmitt trigger. */
    ldr     r3, =PADS
    movs    r0, #DRIVE_8MA | SLEW_FAST
    str     r0, [r3, #PAD_SCLK]
    ldr     r0, [r3, #PAD_SD0]
    movs    r1, #SCHMITT
    bics    r0, r1
    .irp line, 0, 1, 2, 3
    str     r0, [r3, #PAD_SD0 + 4 * \line]
    .endr

    /* From here r3 and r4 point into the SSI, r6 is 0 and r7 is 1. The SSI takes settings only while it is off. */
    ldr     r3, =SSI
    ldr     r4, =SSI + RX_SAMPLE_DLY
    movs    r6, #0
    movs    r7, #1
    str     r6, [r3, #SSIENR]
    movs    r0, #2
    str     r0, [r3, #BAUDR]
    str     r7, [r4]
    ldr     r0, =FRAME_BITS(8)
    str     r0, [r3, #CTRLR0]
    str     r7, [r3, #SSIENR]

    /* The flash keeps its quad-enable bit without power, so that is written only once. */
    movs    r0, #READ_STATUS_2
    bl      read_status
    lsrs    r0, #QUAD_ENABLE + 1
    bcs     enter_continuous_mode
    movs    r0, #WRITE_ENABLE
    str     r0, [r3, #DR0]
    bl      finish_transfer
    movs    r0, #WRITE_STATUS
    movs    r1, #1 << QUAD_ENABLE
    str     r0, [r3, #DR0]
    str     r6, [r3, #DR0]
    str     r1, [r3, #DR0]
    bl      finish_transfer
1:  movs    r0, #READ_STATUS_1
    bl      read_status
    lsrs    r0, #WRITING + 1
    bcs     1b

enter_continuous_mode:
    str     r6, [r3, #SSIENR]
    ldr     r0, =QUAD | FRAME_BITS(32) | EEPROM_READ
    str     r0, [r3, #CTRLR0]
    str     r6, [r3, #CTRLR1] /* One frame for each read. */
    ldr     r0, =DUMMY_CLOCKS | COMMAND_OF_8 | ADDRESS_OF_32 | SERIAL_COMMAND
    str     r0, [r4, #SPI_CTRLR0 - RX_SAMPLE_DLY]
    str     r7, [r3, #SSIENR]
    movs    r0, #QUAD_IO_READ
    movs    r1, #CONTINUE
    str     r0, [r3, #DR0]
    str     r1, [r3, #DR0]
    bl      finish_transfer

    /* With no command to send, the SSI puts XIP_CMD after each address. */
    str     r6, [r3, #SSIENR]
    ldr     r0, =XIP_CMD(CONTINUE) | DUMMY_CLOCKS | ADDRESS_OF_32 | ALL_QUAD
    str     r0, [r4, #SPI_CTRLR0 - RX_SAMPLE_DLY]
    str     r7, [r3, #SSIENR]

    ldr     r2, =VECTORS
    ldr     r0, [r2]
    ldr     r1, [r2, #4]
    ldr     r3, =VTOR
    str     r2, [r3]
    mov     sp, r0
    bx      r1

/* Sends the command in r0, and a second byte during which the flash answers. */
read_status:
    str     r0, [r3, #DR0]
    str     r6, [r3, #DR0]

/* Waits until the SSI is idle, and empties its receiver. The last frame is left in r0. */
finish_transfer:
    ldr     r1, [r3, #SR]
    lsrs    r2, r1, #TX_EMPTY + 1
    bcc     finish_transfer
    lsrs    r2, r1, #BUSY + 1
    bcs     finish_transfer
    lsrs    r2, r1, #RX_NOT_EMPTY + 1
    bcc     1f
    ldr     r0, [r3, #DR0]
    b       finish_transfer
1:  bx      lr

    .ltorg

    /* CRC-32/MPEG-2 of the bytes before it. After a change, the test of this board gives the new value. */
    .org 252
    .word 0xc2e88bee
