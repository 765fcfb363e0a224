/* The image that the product ships with, and the one that stands in for a download. */
    .section .rodata.files, "a"
    .global factory_image, factory_image_end, update, update_end

    .balign 64
factory_image:
    .incbin "build/image/two_shapes.tin"
factory_image_end:

update:
    .incbin "build/image/three_shapes.tin"
update_end:
