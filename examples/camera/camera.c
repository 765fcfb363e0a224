#include "camera.h"

#include "board.h"

#define SYST_CSR (*(volatile uint32_t *)0xE000E010)
#define SYST_RVR (*(volatile uint32_t *)0xE000E014)
#define SYST_CVR (*(volatile uint32_t *)0xE000E018)
#define SYST_INTERRUPTS_ON_CORE_CLOCK 7u

enum { CYCLES_PER_MICROSECOND = 25, ROW_MICROSECONDS = 1000, KEPT_ROWS = 8 };

static volatile uint8_t ring[KEPT_ROWS][CAMERA_SIDE];
static volatile int arrived = CAMERA_SIDE;
static volatile uint32_t ticks;
static volatile struct {
    enum shape shape;
    int x, y, radius;
} scene;

static int noise(uint32_t *seed, int range) {
    *seed = *seed * 1664525 + 1013904223;
    return (int)(*seed >> 16) % range;
}

/* As `draw` in train_shapes.py. */
static bool is_inside(int column, int row) {
    int x = __builtin_abs(column - scene.x), y = __builtin_abs(row - scene.y), radius = scene.radius;
    if (scene.shape == DISC) return x * x + y * y <= radius * radius;
    return x <= radius && y <= radius && (scene.shape == SQUARE || 3 * x <= radius || 3 * y <= radius);
}

void board_on_tick(void) {
    static uint32_t seed;
    ticks++;
    int row = arrived;
    if (row == CAMERA_SIDE) return;
    for (int x = 0; x < CAMERA_SIDE; x++) {
        ring[row % KEPT_ROWS][x] = (uint8_t)((is_inside(x, row) ? 180 : 40) + noise(&seed, 16));
    }
    arrived = row + 1;
}

void camera_power_on(void) {
    SYST_RVR = ROW_MICROSECONDS * CYCLES_PER_MICROSECOND - 1;
    SYST_CVR = 0;
    SYST_CSR = SYST_INTERRUPTS_ON_CORE_CLOCK;
    while (ticks == 0) {}
}

void camera_capture(enum shape shape) {
    static uint32_t seed;
    scene.shape = shape;
    scene.x = 20 + noise(&seed, 8);
    scene.y = 20 + noise(&seed, 8);
    scene.radius = 11 + noise(&seed, 6);
    arrived = 0;
}

bool camera_has_row(int row) { return row < arrived; }

bool camera_read_row(int row, uint8_t *pixels) {
    for (int x = 0; x < CAMERA_SIDE; x++) pixels[x] = ring[row % KEPT_ROWS][x];
    /* This comes after the copy, since the interrupt may overwrite the row during it. */
    return arrived <= row + KEPT_ROWS;
}

uint32_t camera_microseconds(void) {
    uint32_t whole, left;
    /* The counter is 0 for the one cycle in which its interrupt is raised, when `ticks` could be either number. */
    do {
        whole = ticks;
        left = SYST_CVR;
    } while (whole != ticks || left == 0);
    return (whole + 1) * ROW_MICROSECONDS - left / CYCLES_PER_MICROSECOND;
}
