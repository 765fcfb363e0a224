/* Puts the file of a bundle with external weights into the image. Other bundles' firmware leaves this out. */
__asm__(".pushsection .rodata.external_weights, \"a\"\n"
        ".global external_weights\n"
        ".hidden external_weights\n"
        ".balign 64\n"
        "external_weights: .incbin \"bundle.weights\"\n"
        ".popsection");
