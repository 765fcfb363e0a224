/* Prints the first input that each step of each layer is given, and checks the order of the calls. */
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"

static int running = -1;

void digits_before_layer(int layer, const struct tinsmith_span *inputs, const struct tinsmith_span *outputs) {
    const struct tinsmith_layer *about = &digits_descriptor.layers[layer];
    if (running != -1 || layer >= DIGITS_LAYER_COUNT) abort();
    if (outputs->start + outputs->size > about->outputs->bytes) abort();
    running = layer;
    printf("%s|%s|%d|%u|", about->name, about->kernel, layer, (unsigned)inputs->start);
    for (uint32_t i = 0; i < inputs->size; i++) printf("%d ", ((const int8_t *)inputs->data)[i]);
    printf("\n");
}

void digits_after_layer(int layer, const struct tinsmith_span *inputs, const struct tinsmith_span *outputs) {
    (void)inputs, (void)outputs;
    if (running != layer) abort();
    running = -1;
}

int main(void) {
    static _Alignas(DIGITS_ARENA_ALIGN) char arena[DIGITS_ARENA_SIZE];
    if (fread(digits_input0(arena), DIGITS_INPUT0_BYTES, 1, stdin) != 1) abort();
    return digits_run(arena, NULL) != DIGITS_OK || running != -1;
}
