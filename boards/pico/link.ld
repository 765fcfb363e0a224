INCLUDE memory.ld
REGION_ALIAS("BOOT", FLASH);
SECTIONS
{
    .second_stage : { KEEP(*(.second_stage)) } > FLASH
}
INCLUDE sections.ld
