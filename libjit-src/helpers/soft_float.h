/* IEEE 754 arithmetic on the bits of float32, with subnormals, rounding to nearest with ties to even. */
#pragma once

#include "integers.h"

#define SIGN 0x80000000u
#define INFINITE 0x7F800000u
#define NOT_A_NUMBER 0x7FC00000u
#define HIDDEN_BIT 0x800000u
#define BIAS 127

/* A result's significand is worked out with its leading one here, which leaves seven bits to round by. */
#define LEADING_BIT 0x40000000u

#define RARELY(condition) __builtin_expect(condition, 0)

static inline uint32_t magnitude(uint32_t x) { return x & ~SIGN; }
static inline int32_t exponent_of(uint32_t x) { return (int32_t)(x << 1 >> 24); }
static inline uint32_t significand_of(uint32_t x) { return (x & (HIDDEN_BIT - 1)) | HIDDEN_BIT; }
static inline bool is_normal(uint32_t x) { return (uint32_t)(exponent_of(x) - 1) < 254; }
static inline bool are_unordered(uint32_t a, uint32_t b) { return magnitude(a) > INFINITE || magnitude(b) > INFINITE; }

/* Numbers are in the order of their ranks, and both zeros have the same one. */
static inline int32_t rank(uint32_t x) { return (int32_t)negated_if(x & SIGN, magnitude(x)); }

static inline int32_t float_order(uint32_t a, uint32_t b, int32_t if_unordered) {
    return are_unordered(a, b) ? if_unordered : (rank(a) > rank(b)) - (rank(a) < rank(b));
}

/* Sets the lowest bit if any bit that was set is lost, which is all that rounding needs to know of them. */
static inline uint32_t shift_right_sticky(uint32_t x, int32_t count) {
    if (count >= 32) return x != 0;
    return x >> count | (x >> count << count != x);
}

/* The float nearest to `significand / LEADING_BIT`, times 2 to the power of `exponent - BIAS`. */
static inline uint32_t rounded(uint32_t sign, int32_t exponent, uint32_t significand) {
    if (RARELY((uint32_t)(exponent - 1) >= 254)) {
        if (exponent > 0) return sign | INFINITE;
        significand = shift_right_sticky(significand, 1 - exponent);
        exponent = 1;
    }
    /* The leading one adds to the exponent, and so does a carry out of the rounding. */
    return sign + ((uint32_t)(exponent - 1) << 23) + ((significand + 0x3F + (significand >> 7 & 1)) >> 7);
}

/* The significand of a finite number that is not zero, with its leading one at HIDDEN_BIT even if it is subnormal. */
static inline uint32_t normalised(uint32_t x, int32_t *exponent) {
    *exponent = exponent_of(x);
    if (RARELY(*exponent == 0)) {
        int32_t shift = leading_zeros(x << 8);
        *exponent = 1 - shift;
        x <<= shift;
    }
    return significand_of(x);
}

static inline uint32_t float_sum(uint32_t a, uint32_t b) {
    if (a << 1 < b << 1) {
        uint32_t larger = b;
        b = a, a = larger;
    }
    if (RARELY(exponent_of(a) == 255)) return magnitude(a) > INFINITE || (a ^ b) == SIGN ? NOT_A_NUMBER : a;
    int32_t exponent = exponent_of(a), lesser_exponent = exponent_of(b);
    uint32_t sum = significand_of(a) << 6, lesser = significand_of(b) << 6;
    if (lesser_exponent == 0) {
        if (b << 1 == 0) return a << 1 == 0 ? a & b : a;
        /* Subnormals all have one scale, so their sum is that of their bits. */
        if (exponent == 0) return (a ^ b) & SIGN ? (a << 1 == b << 1 ? 0 : a - magnitude(b)) : a + magnitude(b);
        lesser = magnitude(b) << 7;
    }
    lesser = shift_right_sticky(lesser, exponent - lesser_exponent);
    if ((a ^ b) & SIGN) {
        sum -= lesser;
        if (sum == 0) return 0;
        if (sum < LEADING_BIT >> 2) {
            int32_t shift = leading_zeros(sum) - 1;
            sum <<= shift, exponent -= shift;
        }
    } else {
        sum += lesser;
    }
    for (exponent++; sum < LEADING_BIT; sum <<= 1) exponent--;
    return rounded(a & SIGN, exponent, sum);
}

static inline uint32_t float_product(uint32_t a, uint32_t b, uint64_t (*multiply)(uint32_t, uint32_t)) {
    uint32_t sign = (a ^ b) & SIGN;
    if (RARELY(!is_normal(a) || !is_normal(b))) {
        bool has_zero = magnitude(a) == 0 || magnitude(b) == 0;
        if (are_unordered(a, b)) return NOT_A_NUMBER;
        if (magnitude(a) == INFINITE || magnitude(b) == INFINITE) return has_zero ? NOT_A_NUMBER : sign | INFINITE;
        if (has_zero) return sign;
    }
    int32_t exponent, other_exponent;
    uint64_t product = multiply(normalised(a, &exponent) << 8, normalised(b, &other_exponent) << 7);
    uint32_t significand = high(product) | (low(product) != 0);
    exponent += other_exponent - BIAS + 1;
    if (significand < LEADING_BIT) significand <<= 1, exponent--;
    return rounded(sign, exponent, significand);
}

static inline uint32_t float_quotient(uint32_t a, uint32_t b) {
    uint32_t sign = (a ^ b) & SIGN;
    if (RARELY(!is_normal(a) || !is_normal(b))) {
        bool is_huge = magnitude(a) == INFINITE || magnitude(b) == 0;
        bool is_tiny = magnitude(a) == 0 || magnitude(b) == INFINITE;
        if (are_unordered(a, b) || (is_huge && is_tiny)) return NOT_A_NUMBER;
        if (is_huge || is_tiny) return is_huge ? sign | INFINITE : sign;
    }
    int32_t exponent, divisor_exponent;
    uint32_t rest = normalised(a, &exponent), divisor = normalised(b, &divisor_exponent), quotient = 1;
    exponent += BIAS - divisor_exponent;
    if (rest < divisor) rest <<= 1, exponent--;
    rest -= divisor;
    /* A remainder has 24 bits, so each division of words gives eight more bits of the quotient. */
    for (int step = 0; step < 3; step++) {
        uint32_t digits = (rest << 8) / divisor;
        rest = (rest << 8) - digits * divisor;
        quotient = quotient << 8 | digits;
    }
    return rounded(sign, exponent, quotient << 6 | (rest != 0));
}

/* These round towards zero. As in C, a number that the integer type cannot hold gives no particular result. */

static inline uint32_t float_to_word(uint32_t x) {
    int32_t shift = BIAS + 31 - exponent_of(x);
    return (uint32_t)shift < 32 ? negated_if(x & SIGN, significand_of(x) << 8 >> shift) : 0;
}

static inline uint64_t float_to_long(uint32_t x) {
    int32_t shift = BIAS + 63 - exponent_of(x);
    return (uint32_t)shift < 64 ? long_negated_if(x & SIGN, shift_right(joined(significand_of(x) << 8, 0), shift)) : 0;
}

/* The float nearest to `x` times 2 to the power of `scale`. */
static inline uint32_t float_from_word(uint32_t sign, uint32_t x, int32_t scale) {
    if (x == 0) return 0;
    int32_t zeros = leading_zeros(x);
    return rounded(sign, BIAS + 31 - zeros + scale, shift_right_sticky(x << zeros, 1));
}

static inline uint32_t float_from_long(uint32_t sign, uint64_t x) {
    int32_t scale = 0;
    for (; high(x) != 0; scale += 4) x = x >> 4 | ((x & 15) != 0);
    return float_from_word(sign, low(x), scale);
}
