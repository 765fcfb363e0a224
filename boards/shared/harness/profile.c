/* The hooks of a library that is being profiled. The linker drops them from any other firmware. */
#include <stdint.h>

#include "config.h"
#include "core.h"
#include "system.h"

#define BEFORE_STEP BUNDLE_FUNCTION(before_step)
#define AFTER_STEP BUNDLE_FUNCTION(after_step)

/* One for each step comes before the sample's record in results.bin. Nothing is kept, so any board has the room. */
struct step {
    int64_t layer;
    uint64_t ticks;
};

static uint64_t start;

/* The harness counts its samples here. */
uint32_t profiled_sample;

/* Weak and never inlined, so that the compiler calls them below as plainly as the library does. */
__attribute__((weak, noinline)) void AFTER_STEP(int layer) {
    uint64_t stop = core_timer_stop();
    struct step step = {layer, stop - start};
    system_write(&step, sizeof step);
}

/* The first step of each sample is an empty one, which measures the hooks themselves. */
__attribute__((weak, noinline)) void BEFORE_STEP(int layer) {
    static uint32_t calibrated_sample = UINT32_MAX;
    if (calibrated_sample != profiled_sample) {
        calibrated_sample = profiled_sample;
        BEFORE_STEP(layer);
        AFTER_STEP(layer);
    }
    start = core_timer_start();
}
