/* Converts integers of 8 or 16 bits to floats. */
#include "libjit.h"

struct dequantize_parameters {
    float scale;
    int32_t zero_point, input_bits, is_signed;
};

static inline int32_t load_element(const struct dequantize_parameters *p, const void *array, int32_t index) {
    require(p->input_bits == 8 || p->input_bits == 16);
    if (p->input_bits == 8) {
        return p->is_signed ? ((const int8_t *)array)[index] : ((const uint8_t *)array)[index];
    }
    return p->is_signed ? ((const int16_t *)array)[index] : ((const uint16_t *)array)[index];
}

/* It works in ascending order. TFLite Micro multiplies as doubles, which is exact here, so both round only once. */
void dequantize(const struct dequantize_parameters *p, const void *in, float *out, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        out[i] = p->scale * (float)(load_element(p, in, i) - p->zero_point);
    }
}
