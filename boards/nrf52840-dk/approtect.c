/* Keeps the debug port open. From revision 3, the nRF52840 locks it at each power-on or pin reset unless both a word of
   the UICR and the firmware say otherwise (erratum 249). */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* Nordic's own start-up code tells the revisions apart by these two words of the FICR. */
#define FICR_PART REGISTER(0x10000130)
#define FICR_REVISION REGISTER(0x10000134)
#define UICR_APPROTECT REGISTER(0x10001208)
#define APPROTECT_DISABLE REGISTER(0x40000558)
#define NVMC_READY REGISTER(0x4001E400)
#define NVMC_CONFIG REGISTER(0x4001E504)

enum { PART_NRF52840 = 0x08, FIRST_LOCKING_REVISION = 0x05 };
enum { ERASED = 0xFF, PROTECTION_DISABLED = 0x5A };
enum { NVMC_READ_ONLY = 0, NVMC_WRITABLE = 1 };

static void wait_for_flash(void) {
    while ((NVMC_READY & 1) == 0) {}
}

void chip_start(void) {
    /* An older revision is locked by any value but ERASED, so it must be left alone. */
    if (FICR_PART != PART_NRF52840 || FICR_REVISION < FIRST_LOCKING_REVISION) return;

    /* The port is open now, since the chip has just been erased. The word counts from the next reset. */
    if ((UICR_APPROTECT & 0xFF) == ERASED) {
        NVMC_CONFIG = NVMC_WRITABLE;
        wait_for_flash();
        UICR_APPROTECT = PROTECTION_DISABLED;
        wait_for_flash();
        NVMC_CONFIG = NVMC_READ_ONLY;
        wait_for_flash();
    }
    /* A chip that its owner has locked stays so. */
    APPROTECT_DISABLE = UICR_APPROTECT;
}
