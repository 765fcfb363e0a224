/* For a core that boots from the start of its flash. Any other board has its own link.ld. */
INCLUDE memory.ld
REGION_ALIAS("BOOT", FLASH);
INCLUDE sections.ld
