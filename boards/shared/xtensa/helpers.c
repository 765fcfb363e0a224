/* The routines of libgcc that a bundle or the harness may call. Debian's only libgcc for Xtensa has another ABI. */
#include <stdbool.h>
#include <stdint.h>

#define SIGN_BIT 0x80000000u
#define HIDDEN_BIT 0x800000u
#define INFINITE 0x7f800000u
#define NOT_A_NUMBER 0x7fc00000u

union number {
    float value;
    uint32_t bits;
};

static inline uint32_t bits_of(float value) { return (union number){.value = value}.bits; }

static inline float from_bits(uint32_t bits) { return (union number){.bits = bits}.value; }

/* Gives the significand, with bit 23 set, and the biased exponent of a finite magnitude above 0. */
static inline uint32_t unpack(uint32_t magnitude, int32_t *exponent) {
    const int32_t shift = magnitude < HIDDEN_BIT ? __builtin_clz(magnitude) - 8 : 0;
    *exponent = magnitude < HIDDEN_BIT ? 1 - shift : (int32_t)(magnitude >> 23);
    return (magnitude << shift & (HIDDEN_BIT - 1)) | HIDDEN_BIT;
}

static inline uint32_t divide_magnitudes(uint32_t a, uint32_t b) {
    if (a > INFINITE || b > INFINITE || (a == b && (a == 0 || a == INFINITE))) return NOT_A_NUMBER;
    if (a == INFINITE || b == 0) return INFINITE;
    if (a == 0 || b == INFINITE) return 0;
    int32_t above, below;
    uint32_t rest = unpack(a, &above), divisor = unpack(b, &below), quotient = 0;
    const bool is_smaller = rest < divisor;
    const int32_t exponent = above - below + 127 - is_smaller;
    if (exponent > 254) return INFINITE;
    if (exponent < -23) return 0;
    rest <<= is_smaller;
    for (int step = 0; step < 4; step++) {
        quotient = quotient << 7 | (rest << 7) / divisor;
        rest = (rest << 7) % divisor;
    }
    /* The quotient has 29 bits. A further one stands for the remainder, and ties go to even. */
    quotient = quotient << 1 | (rest != 0);
    const int32_t dropped = 6 + (exponent < 1 ? 1 - exponent : 0);
    const uint32_t rounded = (quotient + (1u << (dropped - 1)) - 1 + (quotient >> dropped & 1)) >> dropped;
    return rounded + (exponent < 1 ? 0 : (uint32_t)(exponent - 1) << 23);
}

float __divsf3(float a, float b) {
    const uint32_t sign = (bits_of(a) ^ bits_of(b)) & SIGN_BIT;
    return from_bits(sign | divide_magnitudes(bits_of(a) & ~SIGN_BIT, bits_of(b) & ~SIGN_BIT));
}

/* The bits that are shifted out leave a mark, so that the one conversion rounds rightly. */
static inline float from_magnitude(uint64_t magnitude) {
    float scale = 1;
    for (; magnitude >> 31 != 0; scale *= 2) magnitude = magnitude >> 1 | (magnitude & 1);
    return (float)(int32_t)magnitude * scale;
}

float __floatundisf(uint64_t x) { return from_magnitude(x); }

float __floatdisf(int64_t x) { return x < 0 ? -from_magnitude(-(uint64_t)x) : from_magnitude((uint64_t)x); }

/* The callers select another result for a number that is out of range. */
static inline uint64_t to_magnitude(float x) {
    const int32_t exponent = (int32_t)(bits_of(x) >> 23 & 0xff) - 127;
    const uint64_t significand = (bits_of(x) & (HIDDEN_BIT - 1)) | HIDDEN_BIT;
    return exponent < 0 || exponent > 63 ? 0 : significand << 40 >> (63 - exponent);
}

uint64_t __fixunssfdi(float x) { return to_magnitude(x); }

int64_t __fixsfdi(float x) { return (int64_t)(x < 0 ? -to_magnitude(x) : to_magnitude(x)); }

/* standalone.c needs these two to print its numbers. No bundle calls them. */

uint64_t __muldi3(uint64_t a, uint64_t b) {
    uint64_t product = 0;
    for (; b != 0; a <<= 1, b >>= 1) product += b & 1 ? a : 0;
    return product;
}

uint64_t __udivdi3(uint64_t dividend, uint64_t divisor) {
    uint64_t quotient = 0, rest = 0;
    for (int bit = 0; bit < 64; bit++, dividend <<= 1) {
        rest = rest << 1 | dividend >> 63;
        quotient = quotient << 1 | (rest >= divisor);
        if (rest >= divisor) rest -= divisor;
    }
    return quotient;
}
