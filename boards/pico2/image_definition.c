/* The RP2350's ROM starts only an image that has this block in its first 4 KiB. It follows the vector table. */
#include <stdint.h>

enum { IMAGE_TYPE_ITEM = 0x42, LAST_ITEM = 0xFF };
enum { EXECUTABLE = 1, SECURE = 2 << 4, ARM = 0 << 8, RP2350 = 1 << 12 };

static const uint32_t image_definition[] __attribute__((used, section(".boot.image_definition"))) = {
    0xFFFFDED3, /* The start of a block. */
    IMAGE_TYPE_ITEM | 1 << 8 | (EXECUTABLE | SECURE | ARM | RP2350) << 16, /* One word long. */
    LAST_ITEM | 1 << 8, /* The items before it take one word. */
    0, /* The distance to the next block in the loop, which is this one. */
    0xAB123579, /* The end. */
};
