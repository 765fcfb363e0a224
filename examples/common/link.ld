/* QEMU's mps2-an386. The weights need no line of their own: they are in .rodata.digits.*. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(reset)

SECTIONS
{
    .vectors : { LONG(ORIGIN(RAM) + LENGTH(RAM)) KEEP(*(.vectors)) } > FLASH
    .text : { *(.text .text.*) } > FLASH
    .rodata : { *(.rodata .rodata.*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) } > FLASH
    .data : { data_start = .; *(.data .data.*) data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : { bss_start = .; *(.bss .bss.*) bss_end = .; } > RAM AT > RAM
    data_image = LOADADDR(.data);
}
