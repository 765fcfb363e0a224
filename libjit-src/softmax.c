/* Softmax over rows of int8, with TFLite Micro's results bit for bit. */
#include "libjit.h"

struct softmax_parameters {
    int32_t depth;       /* the length of a row */
    int32_t radius;      /* a value further than this below its row's maximum counts as 0 */
    int32_t output_bits; /* 8 or 16 */
};

/* A row's sum is in Q12.19. */
enum { SUM_INTEGER_BITS = 12 };

/* a * b / 2^31, with halves rounded up. */
static inline int32_t multiply(int32_t a, int32_t b) { return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31); }

/* Shifts right, rounding halves up. The value must be below 2^31, and the shift from 1 to 31. */
static inline uint32_t shift_rounding(uint32_t value, int32_t shift) { return ((value >> (shift - 1)) + 1) >> 1; }

/* 1 / (2 * half) in Q0.31, for `half` in [0.5, 1) in Q0.31.
 *
 * It takes three Newton steps in Q2.29 from the guess 48/17 - 32/17 * half. The last bits depend on these exact steps.
 */
static inline int32_t reciprocal_of_twice(int32_t half) {
    const int32_t one = 1 << 29;
    const int32_t intercept = (int32_t)(48.0 / 17 * one + 0.5);
    const int32_t slope = (int32_t)(32.0 / 17 * one + 0.5);
    int32_t estimate = intercept + multiply(half, -slope);
    for (int step = 0; step < 3; step++) {
        estimate += 4 * multiply(estimate, one - multiply(half, estimate));
    }
    return estimate >= 2 * one ? INT32_MAX : 2 * estimate;
}

static inline int32_t exponential(const struct softmax_parameters *p, const int32_t *exps, int32_t distance) {
    return p->radius >= UINT8_MAX || distance <= p->radius ? exps[distance] : 0;
}

/* `exps[d]` is, in Q0.31, the exponential of a value that is `d` below the maximum. With 8 bits, `out` may be `in`. */
void softmax(const struct softmax_parameters *p, const int32_t *exps, const int8_t *in, void *out, int32_t rows) {
    const int32_t depth = p->depth, bits = p->output_bits;
    const int32_t lowest = -(1 << (bits - 1));
    const uint32_t steps = (1u << bits) - 1;
    const bool sum_may_overflow = depth >= 1 << SUM_INTEGER_BITS;
    require(depth > 0 && p->radius >= 0);

    for (; rows > 0; rows--, in += depth, out = (char *)out + depth * (bits / 8)) {
        int32_t max = INT8_MIN;
        for (int32_t i = 0; i < depth; i++) {
            if (in[i] > max) max = in[i];
        }

        uint32_t sum = 0;
        for (int32_t i = 0; i < depth; i++) {
            sum += shift_rounding((uint32_t)exponential(p, exps, max - in[i]), SUM_INTEGER_BITS);
            if (sum_may_overflow && sum > INT32_MAX) sum = INT32_MAX;
        }

        /* The maximum itself adds 1.0, so the sum has from 1 to SUM_INTEGER_BITS leading zeros. */
        const int32_t zeros = __builtin_clz(sum);
        int32_t scale = reciprocal_of_twice((int32_t)(sum << (zeros - 1)));
        int32_t shift = SUM_INTEGER_BITS - zeros + 31 - bits;
        if (shift > 31) {
            /* Every probability rounds to 0. */
            scale = 0;
            shift = 31;
        }

        for (int32_t i = 0; i < depth; i++) {
            const uint32_t share = shift_rounding((uint32_t)multiply(scale, exponential(p, exps, max - in[i])), shift);
            store_element(out, bits, i, lowest + (int32_t)(share < steps ? share : steps));
        }
    }
}
