/* Reads a drawn digit, and prints the model's score for each of 0 to 9. */
#include <stddef.h>

#include "board.h"
#include "digits.h"

static const char *const picture[DIGITS_INPUT0_DIM1] = {
    "..#####.",
    ".....##.",
    ".....#..",
    "..#####.",
    "...###..",
    "...##...",
    "...#....",
    "..##....",
};

static uint8_t arena[DIGITS_ARENA_SIZE] __attribute__((aligned(DIGITS_ARENA_ALIGN)));

int main(void) {
    int8_t *pixel = digits_input0(arena);
    for (int y = 0; y < DIGITS_INPUT0_DIM1; y++) {
        for (int x = 0; x < DIGITS_INPUT0_DIM2; x++) *pixel++ = picture[y][x] == '#' ? INT8_MAX : INT8_MIN;
        board_print(picture[y]);
        board_print("\n");
    }

    if (digits_run(arena, NULL) != DIGITS_OK) return 1;

    const int8_t *scores = digits_output0(arena);
    int best = 0;
    board_print("scores: [");
    for (int digit = 0; digit < DIGITS_OUTPUT0_ELEMENTS; digit++) {
        if (scores[digit] > scores[best]) best = digit;
        if (digit > 0) board_print(", ");
        board_print_number(scores[digit]);
    }
    board_print("]\ndigit: ");
    board_print_number(best);
    board_print("\n");
    return 0;
}
