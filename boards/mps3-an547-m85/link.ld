INCLUDE memory.ld
REGION_ALIAS("BOOT", ITCM);
INCLUDE sections.ld
