/* The hooks of a library whose layers are being dumped. */
#include <stdint.h>

#include "config.h"
#include "system.h"

#if BUNDLE_CONSTANT(LAYER_COUNT)

void BUNDLE_FUNCTION(before_dump)(int layer, const struct tinsmith_span *inputs, const struct tinsmith_span *outputs) {
    (void)layer, (void)inputs, (void)outputs;
}

/* A piece for each output of each step comes before the sample's record in results.bin: four words, then the bytes. */
void BUNDLE_FUNCTION(after_dump)(int layer, const struct tinsmith_span *inputs, const struct tinsmith_span *outputs) {
    (void)inputs;
    for (uint32_t output = 0; output < BUNDLE_FUNCTION(descriptor).layers[layer].output_count; output++) {
        const struct tinsmith_span *span = &outputs[output];
        const uint32_t words[] = {(uint32_t)layer, output, span->start, span->size};
        system_write(words, sizeof words);
        if (span->size != 0) system_write(span->data, span->size);
    }
}

#endif
