/* A model of what the nRF52840's access port protection depends on, for the board's `approtect.c`. */
#include "bus.h"

#define ERASED 0xFFFFFFFFu

void chip_start(void);

static volatile uint32_t revision, uicr, disable, config, busy_polls, flash_writes, stores;

static uint32_t load(uint32_t address) {
    switch (address) {
    case 0x10000130: return 0x08;
    case 0x10000134: return revision;
    case 0x10001208: CHECK(busy_polls == 0); return uicr;
    case 0x4001E400: return busy_polls == 0 ? 1 : (busy_polls--, 0);
    default: finish("a load from an unknown register\n", 1);
    }
}

static void store(uint32_t address, uint32_t value) {
    CHECK(busy_polls == 0);
    stores++;
    switch (address) {
    case 0x10001208: CHECK(config == 1); uicr &= value, busy_polls = 3, flash_writes++; break;
    case 0x40000558: disable = value; break;
    case 0x4001E504: config = value; break;
    default: finish("a store to an unknown register\n", 1);
    }
}

/* Whether a debugger can attach after a power-on. */
static bool boots_open(void) {
    uint8_t latched = uicr;
    disable = 0;
    chip_start();
    CHECK(config == 0);
    return revision < 5 ? latched == 0xFF : latched == 0x5A && (uint8_t)disable == 0x5A;
}

static void test(void) {
    for (revision = 0; revision < 8; revision++) {
        uicr = ERASED, flash_writes = stores = 0;
        /* The first run follows an erase, which leaves the port open. */
        chip_start();
        CHECK(boots_open() && boots_open());
        CHECK(revision < 5 ? stores == 0 : flash_writes == 1);

        uicr = ERASED << 8, flash_writes = 0;
        CHECK(!boots_open() && (uint8_t)disable != 0x5A && flash_writes == 0);
    }
}
