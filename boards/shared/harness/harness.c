/* Runs a bundle on each sample, and reports its outputs and how it behaved. */
#include <stdbool.h>
#include <stdint.h>

#include "config.h"
#include "core.h"
#include "system.h"

#define PAINT 0xD7

/* The status of a streaming model that needs more inputs. Its state is still valid, unlike after any other fault. */
#define NOT_READY 5

/* This bit of the sample count asks for a reset before every sample. */
#define RESET_EACH_SAMPLE 0x80000000u

/* An odd multiple of the alignment, so the bundle gets what it asked for and no more. */
#define GUARD (128 + BUNDLE_CONSTANT(ARENA_ALIGN))
#define ARENA_SIZE BUNDLE_CONSTANT(ARENA_SIZE)
#define STATE_SIZE BUNDLE_CONSTANT(STATE_SIZE)

static _Alignas(128) uint8_t arena_block[GUARD + ARENA_SIZE + GUARD];
static _Alignas(128) uint8_t state_block[GUARD + STATE_SIZE + GUARD];

/* Comes before each sample's outputs in results.bin. */
struct record {
    uint64_t ticks;
    uint32_t stack_used;
    int32_t status;
    uint32_t arena_overrun;
    uint32_t state_overrun;
};

/* The hooks in profile.c measure themselves once for each sample. */
extern uint32_t profiled_sample;

static void paint(uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) bytes[i] = PAINT;
}

/* Leaves what another model might have: bytes that differ from place to place and from run to run. */
static void soil(uint8_t *bytes, size_t size) {
    static uint32_t noise = 1;
    for (size_t i = 0; i < size; i++) {
        noise = noise * 1664525 + 1013904223;
        bytes[i] = (uint8_t)(noise >> 24);
    }
}

static bool overrun(const uint8_t *bytes, size_t size) {
    const uint8_t *before = bytes - GUARD, *after = bytes + size;
    for (size_t i = 0; i < GUARD; i++) {
        if (before[i] != PAINT || after[i] != PAINT) return true;
    }
    return false;
}

/* Calls nothing but the bundle, so all that disturbs the paint is the bundle's. */
static __attribute__((noinline)) void measure(void *arena, void *state, struct record *record) {
    volatile uint8_t *top = core_stack_pointer(), *bottom = top - PAINTED_STACK_SIZE;
    for (volatile uint8_t *at = bottom; at != top; at++) *at = PAINT;

    uint64_t start = core_timer_start();
    int status = BUNDLE_RUN(arena, state);
    record->ticks = core_timer_stop() - start;
    record->status = status;

    while (bottom != top && *bottom == PAINT) bottom++;
    record->stack_used = (uint32_t)(top - bottom);
}

#define READ_PORT(port) system_read(arena + BUNDLE_CONSTANT(port##_OFFSET), BUNDLE_CONSTANT(port##_BYTES));
#define WRITE_PORT(port) system_write(arena + BUNDLE_CONSTANT(port##_OFFSET), BUNDLE_CONSTANT(port##_BYTES));

int main(void) {
    uint8_t *arena = arena_block + GUARD;
    uint8_t *state = STATE_SIZE == 0 ? NULL : state_block + GUARD;
    paint(arena_block, sizeof arena_block);
    paint(state_block, sizeof state_block);

    uint32_t samples;
    system_read(&samples, sizeof samples);
    bool resets_each = samples & RESET_EACH_SAMPLE, needs_reset = true;
    samples &= ~RESET_EACH_SAMPLE;
    while (samples--) {
        if (needs_reset) {
            soil(state, STATE_SIZE);
            BUNDLE_FUNCTION(reset)(state);
        }
        soil(arena, ARENA_SIZE);
        FOR_EACH_INPUT(READ_PORT)

        struct record record;
        measure(arena, state, &record);
        needs_reset = resets_each || (record.status != 0 && record.status != NOT_READY);
        record.arena_overrun = overrun(arena, ARENA_SIZE);
        record.state_overrun = overrun(state_block + GUARD, STATE_SIZE);

        system_write(&record, sizeof record);
        FOR_EACH_OUTPUT(WRITE_PORT)
        profiled_sample++;
    }
    return 0;
}
