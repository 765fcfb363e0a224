/* Trains a network to tell whether a point lies inside a circle, and prints its mean loss as it learns. */
#include "board.h"
#include "step.h"

enum { EPOCHS = 8, STEPS = 100 };

static uint8_t arena[STEP_ARENA_SIZE] __attribute__((aligned(STEP_ARENA_ALIGN)));
/* What has been learnt. A product would save this. */
static uint8_t state[STEP_STATE_SIZE] __attribute__((aligned(STEP_ARENA_ALIGN)));

/* Stands in for a sensor: a number from -2 to 2. */
static float measure(void) {
    static uint32_t seed;
    seed = seed * 1664525u + 1013904223u;
    return (float)(seed >> 16) / 16384.0f - 2.0f;
}

static void print_loss(float loss) {
    char text[] = "loss: 0.000\n";
    int rest = loss < 9.999f ? (int)(loss * 1000.0f) : 9999;
    for (int at = 10; at > 5; at--) {
        if (text[at] == '.') continue;
        text[at] = (char)('0' + rest % 10);
        rest /= 10;
    }
    board_print(text);
}

int main(void) {
    step_reset(state);
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        float total = 0.0f;
        for (int step = 0; step < STEPS; step++) {
            float *points = step_input_points(arena), *labels = step_input_labels(arena);
            for (int row = 0; row < STEP_INPUT0_DIM0; row++) {
                float x = points[2 * row] = measure(), y = points[2 * row + 1] = measure();
                labels[row] = x * x + y * y < 2.25f ? 1.0f : 0.0f;
            }
            if (step_run(arena, state) != STEP_OK) return 1;
            total += *step_output0(arena);
        }
        print_loss(total / STEPS);
    }
    return 0;
}
