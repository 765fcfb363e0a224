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
#define FAST_SIZE BUNDLE_CONSTANT(FAST_SIZE)

static _Alignas(128) uint8_t arena_block[GUARD + ARENA_SIZE + GUARD];
static _Alignas(128) uint8_t state_block[GUARD + STATE_SIZE + GUARD];
#if FAST_SIZE > 0
static _Alignas(128) uint8_t fast_block[GUARD + FAST_SIZE + GUARD];
static uint8_t *const fast_area = fast_block + GUARD;
#endif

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

/* The last input comes straight from the file as the bundle asks for it, so it may be larger than the board's RAM. Any
 * other that is fed waits in a copy. */
#define IS_LAST(index) (index + 1 == BUNDLE_CONSTANT(INPUT_COUNT))
static size_t unread_bytes;

#define DEFINE_READER(index)                                                                        \
    static uint8_t copy##index[IS_LAST(index) ? 1 : BUNDLE_CONSTANT(INPUT##index##_BYTES)];         \
    int BUNDLE_FUNCTION(read_input##index)(void *user, void *rows, int32_t first, int32_t count) {  \
        const size_t row = BUNDLE_CONSTANT(INPUT##index##_ROW_BYTES), size = (size_t)count * row;   \
        (void)user;                                                                                 \
        if (IS_LAST(index)) {                                                                       \
            if ((size_t)first * row + unread_bytes != BUNDLE_CONSTANT(INPUT##index##_BYTES)) return 1; \
            system_read(rows, size);                                                                \
            unread_bytes -= size;                                                                   \
        } else {                                                                                    \
            const volatile uint8_t *from = copy##index;                                             \
            for (size_t i = 0; i < size; i++) ((uint8_t *)rows)[i] = from[(size_t)first * row + i]; \
        }                                                                                           \
        return 0;                                                                                   \
    }
#define NOTHING(port)
FOR_EACH_INPUT_BY_KIND(NOTHING, DEFINE_READER)

#define PREPARE_FEED(index)                                                   \
    if (IS_LAST(index)) unread_bytes = BUNDLE_CONSTANT(INPUT##index##_BYTES); \
    else system_read(copy##index, sizeof copy##index);
#define READ_PORT(port) system_read(arena + BUNDLE_CONSTANT(port##_OFFSET), BUNDLE_CONSTANT(port##_BYTES));
#define WRITE_PORT(port) system_write(arena + BUNDLE_CONSTANT(port##_OFFSET), BUNDLE_CONSTANT(port##_BYTES));

int main(void) {
    if (!WEIGHTS_ARE_INTACT()) {
        system_print("the external weights are damaged, or are another build's\n");
        return 1;
    }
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
#if FAST_SIZE > 0
        paint(fast_block, sizeof fast_block);
        soil(fast_area, FAST_SIZE);
#endif
        FOR_EACH_INPUT_BY_KIND(READ_PORT, PREPARE_FEED)

        struct record record;
        measure(arena, state, &record);
        for (uint8_t skipped; unread_bytes != 0; unread_bytes--) system_read(&skipped, 1);
        needs_reset = resets_each || (record.status != 0 && record.status != NOT_READY);
        record.arena_overrun = overrun(arena, ARENA_SIZE);
#if FAST_SIZE > 0
        record.arena_overrun |= overrun(fast_area, FAST_SIZE);
#endif
        record.state_overrun = overrun(state_block + GUARD, STATE_SIZE);

        system_write(&record, sizeof record);
        FOR_EACH_OUTPUT(WRITE_PORT)
        profiled_sample++;
    }
    return 0;
}
