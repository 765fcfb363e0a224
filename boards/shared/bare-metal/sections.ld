/* Lays an image out in the regions BOOT, FLASH and RAM, which the board's link.ld provides. */
ENTRY(start)

SECTIONS
{
    .boot : { KEEP(*(.boot)) KEEP(*(.boot.*)) } > BOOT
    .text : { *(.literal .literal.*) *(.text .text.*) } > FLASH
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) } > FLASH

    /* The stack comes first, so that an overflow leaves RAM and spoils no data. */
    .stack (NOLOAD) : ALIGN(16) {
        KEEP(*(.stack))
        . = ALIGN(16);
        stack_top = .;
    } > RAM

    .data : ALIGN(8) {
        data_start = .;
        *(.data .data.* .sdata .sdata.*)
        data_end = .;
    } > RAM AT > FLASH
    data_image = LOADADDR(.data);

    .bss (NOLOAD) : {
        bss_start = .;
        *(.bss .bss.* .sbss .sbss.* COMMON)
        bss_end = .;
    } > RAM AT > RAM

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
