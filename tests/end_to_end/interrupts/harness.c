/* Takes the place of the boards' harness. It runs the samples undisturbed, and reports those outputs. Then one instance
 * runs them again while a timer's interrupt runs another on the same stack, and every run must give the same bytes. */
#include <stdbool.h>

#include "config.h"
#include "core.h"
#include "runtime.h"
#include "system.h"

enum { MAX_SAMPLES = 8, MAX_ROUNDS = 100, INTERRUPTS_PER_RUN = 40, INTERRUPTS = 200 };

/* The library's code is in a section of this name. */
extern const char __start_model_code[], __stop_model_code[];

/* Joins the board's stack, which has room for one instance. */
static uint8_t more_stack[BUNDLE_CONSTANT(STACK_SIZE) + 1024] __attribute__((used, section(".stack")));

struct instance {
    _Alignas(64) uint8_t arena[BUNDLE_CONSTANT(ARENA_SIZE)];
    _Alignas(64) uint8_t state[BUNDLE_CONSTANT(STATE_SIZE) + 1];
};

#define FIELD(port) uint8_t port[BUNDLE_CONSTANT(port##_BYTES)];
static struct { FOR_EACH_INPUT(FIELD) } inputs[MAX_SAMPLES];
static struct { FOR_EACH_OUTPUT(FIELD) } outputs[MAX_SAMPLES];
static uint32_t sample_count, longest_delay;
static volatile uint32_t interrupts_in_library, wrong_runs;

#define IN_ARENA(port) (self->arena + BUNDLE_CONSTANT(port##_OFFSET))
#define FILL(port) __builtin_memcpy(IN_ARENA(port), inputs[sample].port, sizeof inputs->port);
#define KEEP(port) __builtin_memcpy(outputs[sample].port, IN_ARENA(port), sizeof outputs->port);
#define COMPARE(port) wrong_runs += differ(outputs[sample].port, IN_ARENA(port), sizeof outputs->port);

static bool differ(const uint8_t *a, const uint8_t *b, size_t size) {
    while (size != 0 && a[size - 1] == b[size - 1]) size--;
    return size != 0;
}

static void run(struct instance *self, uint32_t sample) {
    if (sample == 0) BUNDLE_FUNCTION(reset)(self->state);
    FOR_EACH_INPUT(FILL)
    if (BUNDLE_RUN(self->arena, self->state) != 0) wrong_runs++;
}

static void on_timer(const char *interrupted);
#include "timer.h"

static void on_timer(const char *interrupted) {
    static struct instance second, *self = &second;
    static uint32_t run_count, noise;
    static const char *last;
    /* An interrupt counts only if the first instance is in mid-run, and has moved on. */
    interrupts_in_library += interrupted >= __start_model_code && interrupted < __stop_model_code && interrupted != last;
    last = interrupted;
    uint32_t sample = run_count++ % sample_count;
    run(self, sample);
    FOR_EACH_OUTPUT(COMPARE)
    /* Uneven delays reach every instruction of a loop. */
    noise = noise * 1664525 + 1013904223;
    timer_interrupt_after(2 + (noise >> 8) % longest_delay);
}

int main(void) {
    static struct instance first, *self = &first;
    system_read(&sample_count, sizeof sample_count);
    system_read(inputs, sample_count * sizeof *inputs);
    for (uint32_t sample = 0; sample < sample_count; sample++) {
        uint64_t start = core_timer_start();
        run(self, sample);
        longest_delay = 1 + 2 * (uint32_t)(core_timer_stop() - start) / CORE_TICKS_PER_TICK / INTERRUPTS_PER_RUN;
        FOR_EACH_OUTPUT(KEEP)
    }

    for (int round = 0; round < MAX_ROUNDS && interrupts_in_library < INTERRUPTS; round++) {
        for (uint32_t sample = 0; sample < sample_count; sample++) {
            timer_start();
            run(self, sample);
            timer_stop();
            FOR_EACH_OUTPUT(COMPARE)
        }
    }
    if (wrong_runs != 0 || interrupts_in_library < INTERRUPTS) {
        system_print(wrong_runs != 0 ? "a run went wrong\n" : "too few interrupts came in the library\n");
        return 1;
    }

    for (uint32_t sample = 0; sample < sample_count; sample++) {
        static const uint32_t record[6];
        system_write(record, sizeof record);
        system_write(&outputs[sample], sizeof *outputs);
    }
    return 0;
}
