/* Listens for the word "tinsmith" in 16 kHz samples, 20 ms at a time. */
#include "board.h"
#include "tinsmith_models.h"

enum {
    SAMPLES_PER_MS = 16,
    HOP = FRONT_END_INPUT0_ELEMENTS,
    /* A score is a probability in 256ths. The decision is on the mean of this many, so that one stray score is ignored. */
    SMOOTHED_HOPS = 5,
    WAKE_SCORE = 205,
    /* After it fires, the mean must fall to this before it can fire again. */
    REST_SCORE = 64,
};

_Static_assert(FRONT_END_OUTPUT0_BYTES == DETECTOR_INPUT0_BYTES, "the front end gives one row of the detector's input");

extern const int16_t speech[], speech_end[];
extern const uint8_t detector_weights[], detector_weights_end[];

/* The models take turns in one arena. Each keeps the rest of its window in its own state. */
static _Alignas(TINSMITH_MODELS_ARENA_ALIGN) uint8_t arena[TINSMITH_MODELS_ARENA_SIZE];
static _Alignas(FRONT_END_ARENA_ALIGN) uint8_t front_end_state[FRONT_END_STATE_SIZE];
static _Alignas(DETECTOR_ARENA_ALIGN) uint8_t detector_state[DETECTOR_STATE_SIZE];

/* Takes HOP new samples. Returns the wake word's score, or -1 if a model fails. */
static int score(const int16_t *samples) {
    static const struct tinsmith_memory front_end = {.arena = arena, .state = front_end_state};
    static const struct tinsmith_memory detector = {.arena = arena, .state = detector_state, .weights = detector_weights};

    __builtin_memcpy(front_end_input0(arena), samples, FRONT_END_INPUT0_BYTES);
    if (front_end_run_in(&front_end) != FRONT_END_OK) return -1;
    /* Both tensors are in the shared arena, so they may overlap. */
    __builtin_memmove(detector_input0(arena), front_end_output0(arena), DETECTOR_INPUT0_BYTES);
    if (detector_run_in(&detector) != DETECTOR_OK) return -1;
    return detector_output0(arena)[1] - DETECTOR_OUTPUT0_ZERO_POINT;
}

/* Takes each score in turn, and returns true once for each time that the word is said. */
static bool decide(int latest) {
    static int scores[SMOOTHED_HOPS], oldest, sum;
    static bool has_fired;
    sum += latest - scores[oldest];
    scores[oldest] = latest;
    oldest = (oldest + 1) % SMOOTHED_HOPS;

    bool had_fired = has_fired;
    has_fired = sum >= SMOOTHED_HOPS * (had_fired ? REST_SCORE : WAKE_SCORE);
    return has_fired && !had_fired;
}

int main(void) {
    if (detector_check_weights(detector_weights, (uint32_t)(detector_weights_end - detector_weights)) != DETECTOR_OK) {
        board_print("the detector's weights are damaged\n");
        return 1;
    }
    front_end_reset(front_end_state);
    detector_reset(detector_state);

    for (const int16_t *samples = speech; speech_end - samples >= HOP; samples += HOP) {
        int latest = score(samples);
        if (latest < 0) return 1;
        if (decide(latest)) {
            board_print("heard \"tinsmith\" at ");
            board_print_number((samples + HOP - speech) / SAMPLES_PER_MS);
            board_print(" ms\n");
        }
    }
    return 0;
}
