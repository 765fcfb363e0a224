/* Converts floats to integers of 8 or 16 bits. */
#include "libjit.h"

struct quantize_parameters {
    float scale;
    int32_t zero_point, min, max, output_bits;
};

/* Rounds halves away from zero. It doubles the value because that is exact, while adding 0.5 is not. */
static inline int32_t round_to_nearest(float value) {
    const int32_t halves = (int32_t)(value * 2);
    return (halves + (halves >= 0)) >> 1;
}

/* Saturates, and gives the zero point for NaN. It works in ascending order, so `out` may be `in`. */
void quantize(const struct quantize_parameters *p, const float *in, void *out, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        const float steps = in[i] / p->scale;
        int32_t value;
        if (steps >= (float)(p->max - p->zero_point)) {
            value = p->max;
        } else if (steps > (float)(p->min - p->zero_point)) {
            value = p->zero_point + round_to_nearest(steps);
        } else {
            value = __builtin_isnan(steps) ? p->zero_point : p->min;
        }
        store_element(out, p->output_bits, i, value);
    }
}
