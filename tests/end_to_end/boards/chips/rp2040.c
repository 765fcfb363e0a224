/* A model of the RP2040's SSI and of a W25Q16JV behind it, for the second stage at the start of `digits.bin`. */
#include "bus.h"

enum { SSI = 0x18000000, PADS = 0x40020000, VECTORS = 0x10000100 };
enum { CTRLR0, CTRLR1, SSIENR, BAUDR = 5, SR = 10, DR0 = 24, RX_SAMPLE_DLY = 60, SPI_CTRLR0 };
enum { QUAD_ENABLE = 2, STACK = 0x20080000 };

__asm__(".balign 4; stage: .incbin \"digits.bin\", 0, 256");
extern const uint32_t stage[64];

static uint32_t ssi[64], pads[6], sent[16], received[16], sent_count, received_count, polls;
static uint32_t status_2, status_writes, busy_reads;
static bool write_enabled, continuous;

static uint32_t field(int index, int low, int bits) { return ssi[index] >> low & ((1u << bits) - 1); }

/* Gives the clocks that one word takes. */
static uint32_t quad_read(uint32_t command, uint32_t mode) {
    uint32_t command_bits = field(SPI_CTRLR0, 8, 2) == 0 ? 0 : 2 << field(SPI_CTRLR0, 8, 2);
    uint32_t address_bits = 4 * field(SPI_CTRLR0, 2, 4), dummy_clocks = field(SPI_CTRLR0, 11, 5);
    CHECK(status_2 & QUAD_ENABLE && busy_reads == 0);
    CHECK(field(CTRLR0, 21, 2) == 2 && field(CTRLR0, 16, 5) == 31 && field(CTRLR0, 8, 2) == 3 && ssi[CTRLR1] == 0);
    CHECK(address_bits == 32 && dummy_clocks == 4);
    if (continuous) CHECK(command_bits == 0 && field(SPI_CTRLR0, 0, 2) == 2);
    else CHECK(command_bits == 8 && command == 0xEB && field(SPI_CTRLR0, 0, 2) == 1);
    continuous = (mode & 0x30) == 0x20;
    return command_bits + address_bits / 4 + dummy_clocks + 32 / 4;
}

static void transfer(void) {
    CHECK(received_count == 0);
    if (field(CTRLR0, 21, 2) != 0) {
        CHECK(sent_count == 2);
        quad_read(sent[0], sent[1] & 0xFF);
        received_count = 1;
        return;
    }
    CHECK(field(CTRLR0, 16, 5) == 7 && field(CTRLR0, 8, 2) == 0 && !continuous && (busy_reads == 0 || sent[0] == 0x05));
    received[0] = 0xFF, received_count = sent_count;
    switch (sent[0] << 8 | sent_count) {
    case 0x0502: received[1] = busy_reads == 0 ? 0 : (busy_reads--, 3); break;
    case 0x3502: received[1] = status_2; break;
    case 0x0601: write_enabled = true; break;
    case 0x0103:
        CHECK(write_enabled && sent[1] == 0 && sent[2] == QUAD_ENABLE);
        status_2 = sent[2], write_enabled = false, busy_reads = 3, status_writes++;
        break;
    default: finish("an unknown command\n", 1);
    }
}

static _Noreturn void entered(void) {
    uint32_t stack = (uint32_t)__builtin_frame_address(0);
    CHECK(VTOR == VECTORS && stack <= STACK && stack > STACK - 64);
    CHECK(continuous && status_writes == (FIRST_STATUS_2 & QUAD_ENABLE ? 0 : 1));
    CHECK(pads[1] == 0x21 && pads[2] == 0x50 && pads[3] == 0x50 && pads[4] == 0x50 && pads[5] == 0x50);
    finish("passed\n", 0);
}

static uint32_t load(uint32_t address) {
    if (address - PADS < sizeof pads) return pads[(address - PADS) / 4];
    CHECK(ssi[SSIENR] == 1);
    if (address == SSI + 4 * SR) {
        /* The frames wait in the FIFO, and then the last is on the wire. */
        if (sent_count != 0 && ++polls < 3) return polls == 1 ? 0 : 1 << 2 | 1;
        if (sent_count != 0) transfer(), sent_count = polls = 0;
        return (received_count != 0) << 3 | 1 << 2;
    }
    if (address == SSI + 4 * DR0) {
        CHECK(received_count != 0);
        uint32_t frame = received[0];
        received_count--;
        for (uint32_t i = 0; i < received_count; i++) received[i] = received[i + 1];
        return frame;
    }
    CHECK(address == VECTORS || address == VECTORS + 4);
    uint32_t cycles = ssi[BAUDR] * quad_read(0, field(SPI_CTRLR0, 24, 8));
    CHECK(cycles == 40 && ssi[RX_SAMPLE_DLY] == 1);
    return address == VECTORS ? STACK : (uint32_t)entered;
}

static void store(uint32_t address, uint32_t value) {
    uint32_t index = (address - SSI) / 4;
    if (address - PADS < sizeof pads) {
        pads[(address - PADS) / 4] = value;
    } else if (index == DR0) {
        CHECK(ssi[SSIENR] == 1 && polls == 0 && sent_count < 16);
        sent[sent_count++] = value;
    } else {
        CHECK(index < 64 && sent_count == 0 && (index == SSIENR || ssi[SSIENR] == 0));
        ssi[index] = value, received_count = 0;
    }
}

static void test(void) {
    /* The ROM leaves the SSI on, and runs the stage from the top of RAM. */
    ssi[SSIENR] = 1, ssi[CTRLR1] = 7, pads[2] = 0x52, status_2 = FIRST_STATUS_2;
    volatile uint32_t *copy = (uint32_t *)0x20041F00;
    for (int i = 0; i < 64; i++) copy[i] = stage[i];
    ((void (*)(void))0x20041F01)();
    finish("the stage returned\n", 1);
}
