/* Integer arithmetic that some 32-bit cores have no instruction for, in terms of what they all have. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline uint32_t low(uint64_t x) { return (uint32_t)x; }
static inline uint32_t high(uint64_t x) { return (uint32_t)(x >> 32); }
static inline uint64_t joined(uint32_t upper, uint32_t lower) { return (uint64_t)upper << 32 | lower; }

static inline uint32_t negated_if(bool negates, uint32_t x) { return negates ? -x : x; }
static inline uint64_t long_negated_if(bool negates, uint64_t x) { return negates ? -x : x; }

/* `x` must not be zero. */
static inline int32_t leading_zeros(uint32_t x) {
    int32_t count = 0;
    if (x >> 16 == 0) count += 16, x <<= 16;
    if (x >> 24 == 0) count += 8, x <<= 8;
    if (x >> 28 == 0) count += 4, x <<= 4;
    if (x >> 30 == 0) count += 2, x <<= 2;
    return count + (x >> 31 == 0);
}

static inline int32_t set_bits(uint32_t x) {
    int32_t count = 0;
    for (; x != 0; x &= x - 1) count++;
    return count;
}

/* Each takes a count from 0 to 63. Bits that cross between the words move in two steps, since no shift may be by 32. */

static inline uint64_t shift_left(uint64_t x, int32_t count) {
    if (count >= 32) return joined(low(x) << (count - 32), 0);
    return joined(high(x) << count | low(x) >> 1 >> (31 - count), low(x) << count);
}

static inline uint64_t shift_right(uint64_t x, int32_t count) {
    if (count >= 32) return high(x) >> (count - 32);
    return joined(high(x) >> count, low(x) >> count | high(x) << 1 << (31 - count));
}

static inline uint64_t shift_right_signed(uint64_t x, int32_t count) {
    int32_t upper = (int32_t)high(x);
    if (count >= 32) return joined(upper >> 31, upper >> (count - 32));
    return joined(upper >> count, low(shift_right(x, count)));
}

static inline uint32_t multiply_words(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (; b != 0; b >>= 1, a <<= 1) product += a & -(b & 1);
    return product;
}

static inline uint64_t native_product(uint32_t a, uint32_t b) { return (uint64_t)a * b; }

static inline uint64_t product_from_halves(uint32_t a, uint32_t b) {
    uint32_t a0 = a & 0xFFFF, a1 = a >> 16, b0 = b & 0xFFFF, b1 = b >> 16;
    /* A product of halves leaves room to add two more halves. */
    uint32_t first = a1 * b0 + (a0 * b0 >> 16), second = a0 * b1 + (first & 0xFFFF);
    return joined(a1 * b1 + (first >> 16) + (second >> 16), a * b);
}

static inline uint64_t multiply_longs(uint64_t a, uint64_t b) {
    uint64_t product = product_from_halves(low(a), low(b));
    return joined(high(product) + high(a) * low(b) + low(a) * high(b), low(product));
}

/* Returns the remainder in the high word, and the quotient in the low one. A divisor of zero gives a quotient of 0. */
static inline uint64_t divide_words(uint32_t n, uint32_t d) {
    uint32_t quotient = 0, bit = d != 0;
    while (bit != 0 && d <= n >> 4) d <<= 4, bit <<= 4;
    while (bit != 0 && d <= n >> 1) d <<= 1, bit <<= 1;
    for (; bit != 0; d >>= 1, bit >>= 1) {
        if (n >= d) n -= d, quotient |= bit;
    }
    return joined(n, quotient);
}

/* Returns the quotient, and leaves the remainder in `*n`. */
static inline uint64_t divide_longs(uint64_t *n, uint64_t d) {
    if (d == 0) return 0;
    if (high(*n | d) == 0) {
        uint32_t quotient = low(*n) / low(d);
        *n = low(*n) - quotient * low(d);
        return quotient;
    }
    int32_t steps = 1;
    while (d <= *n >> 8) d <<= 8, steps += 8;
    while (d <= *n >> 1) d <<= 1, steps++;
    uint64_t quotient = 0;
    for (; steps != 0; d >>= 1, steps--) {
        quotient <<= 1;
        if (*n >= d) *n -= d, quotient |= 1;
    }
    return quotient;
}
