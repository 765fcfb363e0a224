/* Functions of float32, computed in float32 and integers alone. docs/arithmetic.md has their error bounds.
 *
 * NAME.c defines the functions that start with NAME_. It is compiled once for each pointer width and then serves every
 * target, so it must not ask what the target is. There is no libc and no libm.
 */
#include <stdbool.h>
#include <stdint.h>

#define INFINITE __builtin_inff()
#define NOT_A_NUMBER __builtin_nanf("")
#define SIGN_BIT 0x80000000u
#define HIDDEN_BIT 0x800000u

/* The high part has 15 bits, so its product with any exponent is exact. */
#define LN2_HIGH 0.693145751953125f
#define LN2_LOW 1.428606820e-6f
#define HALF_PI 1.570796327f

static inline uint32_t bits_of(float x) {
    uint32_t bits;
    __builtin_memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float from_bits(uint32_t bits) {
    float x;
    __builtin_memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float magnitude(float x) { return __builtin_fabsf(x); }

static inline float with_sign_of(float positive, float sign) {
    return from_bits(bits_of(positive) | (bits_of(sign) & SIGN_BIT));
}

/* The exponent must be from -126 to 127. */
static inline float power_of_two(int32_t exponent) { return from_bits((uint32_t)(exponent + 127) << 23); }

/* Keeps the leading 12 bits of the significand. The product of two such numbers is exact. */
static inline float leading_part(float x) { return from_bits(bits_of(x) & 0xfffff000u); }

/* Evaluates a polynomial by Horner's rule. The coefficients start with the constant term. */
static inline float polynomial(float x, const float *coefficients, int32_t count) {
    float sum = coefficients[count - 1];
#pragma clang loop unroll(full)
    for (int32_t at = count - 2; at >= 0; at--) sum = sum * x + coefficients[at];
    return sum;
}

#define POLYNOMIAL(x, ...) polynomial(x, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float))

/* Returns the significand, with bit 23 set, of a finite nonzero x, such that |x| = significand * 2^(*exponent - 23). */
static inline uint32_t unpack(float x, int32_t *exponent) {
    uint32_t significand = bits_of(x) & (HIDDEN_BIT - 1);
    *exponent = (int32_t)(bits_of(x) >> 23 & 0xff) - 127;
    if (*exponent > -127) return significand | HIDDEN_BIT;
    for (++*exponent; significand < HIDDEN_BIT; significand <<= 1) --*exponent;
    return significand;
}

/* Multiplies by 2^exponent in two steps, since that power itself may be out of range. */
static inline float scaled(float x, int32_t exponent) {
    return x * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

/* Rounding. From 2^23 on, every float is whole. */

float float_round_even(float x) {
    return magnitude(x) < 0x1p23f ? with_sign_of(magnitude(x) + 0x1p23f - 0x1p23f, x) : x;
}

float float_floor(float x) {
    const float nearest = float_round_even(x);
    return nearest > x ? nearest - 1 : nearest;
}

float float_ceil(float x) { return -float_floor(-x); }

float float_round_away(float x) {
    const float whole = float_floor(magnitude(x));
    return with_sign_of(magnitude(x) - whole >= 0.5f ? whole + 1 : whole, x);
}

/* Computes the root a bit at a time, with one extra bit for rounding. A root is never a tie. */
float float_sqrt(float x) {
    if (!(x > 0 && x < INFINITE)) return x < 0 ? NOT_A_NUMBER : x;
    int32_t exponent;
    uint32_t rest = unpack(x, &exponent), root = 0;
    rest <<= 1 + (exponent & 1);
    for (uint32_t bit = HIDDEN_BIT << 1; bit != 0; bit >>= 1, rest <<= 1) {
        if (2 * root + bit <= rest) {
            rest -= 2 * root + bit;
            root += bit;
        }
    }
    return from_bits(((uint32_t)((exponent >> 1) + 126) << 23) + ((root + 1) >> 1));
}

/* The remainder comes from long division, so it is exact. */
float float_remainder(float x, float y) {
    if (!(magnitude(x) < INFINITE && magnitude(y) > 0)) return NOT_A_NUMBER;
    if (magnitude(x) < magnitude(y)) return x;
    int32_t exponent, last_exponent;
    uint32_t rest = unpack(x, &exponent);
    const uint32_t divisor = unpack(y, &last_exponent);
    for (;; exponent--, rest <<= 1) {
        if (rest >= divisor) rest -= divisor;
        if (exponent == last_exponent) return with_sign_of(scaled((float)(int32_t)rest, exponent - 23), x);
    }
}

/* Range reduction gives e^(high + low) = 2^*exponent * (1 + result). A Taylor series covers |r| <= ln(2) / 2. */
static inline float reduced_expm1(float high, float low, int32_t *exponent) {
    const float doublings = (high + low) * 1.442695041f + 0x1.8p23f - 0x1.8p23f;
    const float r = (high - doublings * LN2_HIGH) + (low - doublings * LN2_LOW);
    *exponent = (int32_t)doublings;
    return r + r * r * POLYNOMIAL(r, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040);
}

static inline float exp_of_sum(float high, float low) {
    if (!(magnitude(high) < 110)) return high < 0 ? 0 : high * INFINITE;
    int32_t exponent;
    const float fraction = reduced_expm1(high, low, &exponent);
    return scaled(1 + fraction, exponent);
}

/* Adding -0 changes nothing, so it folds away. */
float float_exp(float x) { return exp_of_sum(x, -0.f); }

/* Computes e^x - 1 for |x| < 20. */
static inline float moderate_expm1(float x) {
    int32_t exponent;
    const float fraction = reduced_expm1(x, -0.f, &exponent), power = power_of_two(exponent);
    return power * fraction + (power - 1);
}

float float_expm1(float x) { return x == 0 ? x : magnitude(x) < 20 ? moderate_expm1(x) : float_exp(x) - 1; }

float float_tanh(float x) {
    if (!(magnitude(x) < 10)) return __builtin_isnan(x) ? x : with_sign_of(1, x);
    const float less_one = moderate_expm1(2 * magnitude(x));
    return with_sign_of(less_one / (less_one + 2), x);
}

/* Splits a finite x above 0 into 2^*doublings times the result, which is within a factor of sqrt(2) of 1. */
static inline float near_one(float x, float *doublings) {
    int32_t exponent;
    const uint32_t significand = unpack(x, &exponent), is_high = significand > 0xb504f3;
    *doublings = (float)(exponent + (int32_t)is_high);
    return from_bits(significand + ((126 - is_high) << 23));
}

/* ln(m) is 2s + s * log_tail(s), where s = (m - 1) / (m + 1). */
static inline float log_tail(float s) { return s * s * POLYNOMIAL(s * s, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9, 2.f / 11); }

float float_log(float x) {
    if (!(x > 0 && x < INFINITE)) return x == 0 ? -INFINITE : x < 0 ? NOT_A_NUMBER : x;
    float doublings;
    const float f = near_one(x, &doublings) - 1, s = f / (f + 2);
    return doublings * LN2_HIGH + (f - (s * (f - log_tail(s)) - doublings * LN2_LOW));
}

/* A first-order term corrects for the rounding error of 1 + x. */
float float_log1p(float x) {
    const float sum = 1 + x;
    if (sum == 1) return x;
    return float_log(sum) + (sum > 0 && sum < 0x1p23f ? (x - (sum - 1)) / sum : 0);
}

/* x must be finite and above 0. The logarithm is carried in two parts, since y magnifies its error. */
static inline float positive_pow(float x, float y) {
    float doublings;
    const float m = near_one(x, &doublings), s = (m - 1) / (m + 1);
    const float s_high = leading_part(s), sum_high = leading_part(m + 1), sum_low = m - (sum_high - 1);
    const float s_low = ((m - 1) - s_high * sum_high - s_high * sum_low) / (m + 1);
    const float small = 2 * s_low + s * log_tail(s) + doublings * LN2_LOW;
    const float log_high = leading_part(doublings * LN2_HIGH + 2 * s_high + small);
    const float log_low = (doublings * LN2_HIGH - log_high) + 2 * s_high + small;
    return exp_of_sum(leading_part(y) * log_high, (y - leading_part(y)) * log_high + y * log_low);
}

/* The special cases are C's. */
float float_pow(float x, float y) {
    if (y == 0 || x == 1) return 1;
    if (__builtin_isnan(x) || __builtin_isnan(y)) return x + y;
    const bool is_whole = float_round_even(y) == y, is_odd = is_whole && float_round_even(y / 2) != y / 2;
    const float base = magnitude(x);
    float power;
    if (base == 1 && is_whole) {
        power = 1;
    } else if (base == 0 || base == INFINITE || magnitude(y) == INFINITE) {
        power = (base > 1) == (y > 0) ? INFINITE : 0;
    } else if (x < 0 && !is_whole) {
        return NOT_A_NUMBER;
    } else {
        power = positive_pow(base, y);
    }
    return is_odd ? with_sign_of(power, x) : power;
}

/* Reduces a finite x >= 1/2 to within pi/4 of 0, and adds the multiples of pi/2 that it removed to *quarters.
 * Only the bits of 2/pi that can reach the product's fraction, or its last two whole bits, are multiplied. */
static inline float reduced_angle(float x, uint32_t *quarters) {
    static const uint32_t TWO_OVER_PI[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                           0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
    int32_t exponent;
    const uint64_t significand = unpack(x, &exponent);
    const uint32_t skipped = (uint32_t)(exponent + 7), *words = TWO_OVER_PI + skipped / 32;
    uint32_t window[3];
    for (int32_t at = 0; at < 3; at++) window[at] = words[at] << skipped % 32 | words[at + 1] >> 1 >> (31 - skipped % 32);
    const uint64_t turns = (significand * window[0] << 32) + significand * window[1] + (significand * window[2] >> 32);
    *quarters += (uint32_t)((turns + (1ull << 61)) >> 62);
    const int64_t fraction = (int64_t)(turns << 2);
    const float high = (float)(int32_t)(fraction >> 40), low = (float)(int32_t)(fraction >> 9 & 0x7fffffff);
    return (high + low * 0x1p-31f) * (HALF_PI * 0x1p-24f);
}

/* Computes sin(x + quarters * pi/2) for x >= 0. */
static inline float sine(float x, uint32_t quarters) {
    if (!(x < INFINITE)) return NOT_A_NUMBER;
    const float r = x < HALF_PI / 2 ? x : reduced_angle(x, &quarters), z = r * r;
    const float value = quarters & 1 ? 1 + z * POLYNOMIAL(z, -1.f / 2, 1.f / 24, -1.f / 720, 1.f / 40320, -1.f / 3628800)
                                     : r + r * z * POLYNOMIAL(z, -1.f / 6, 1.f / 120, -1.f / 5040, 1.f / 362880);
    return quarters & 2 ? -value : value;
}

float float_sin(float x) { return sine(magnitude(x), bits_of(x) >> 31 << 1); }

float float_cos(float x) { return sine(magnitude(x), 1); }

/* Reduces the angle by 0, pi/4 or pi/2, which leaves a tangent below 0.42 for a Taylor series. */
float float_atan(float x) {
    const float a = magnitude(x);
    const int32_t eighths = (a > 0.414213562f) + (a > 2.414213562f);
    const float t = eighths == 0 ? a : eighths == 1 ? (a - 1) / (a + 1) : -1 / a, z = t * t;
    const float tail = POLYNOMIAL(z, -1.f / 3, 1.f / 5, -1.f / 7, 1.f / 9, -1.f / 11, 1.f / 13, -1.f / 15, 1.f / 17);
    return with_sign_of((float)eighths * (HALF_PI / 2) + (t + t * z * tail), x);
}

/* Below 1 it uses a Taylor series, and from there a least-squares fit of erfc(x) e^(x^2) as a polynomial in 1/x. */
float float_erf(float x) {
    const float a = magnitude(x), z = x * x;
    if (a >= 4) return with_sign_of(1, x);
    if (a >= 1) return with_sign_of(1 - float_exp(-z) * POLYNOMIAL(1 / a, -6.955566160e-04f, 5.698869710e-01f, -6.806343394e-03f, -3.584775839e-01f, 3.568223475e-01f, -1.639634858e-01f, 3.081725182e-02f), x);
    const float tail = POLYNOMIAL(z, -1.f / 3, 1.f / 10, -1.f / 42, 1.f / 216, -1.f / 1320, 1.f / 9360, -1.f / 75600,
                                  1.f / 685440, -1.f / 6894720, 1.f / 76204800);
    return x + x * (0.1283791671f + 1.128379167f * z * tail);
}

/* The 16-bit floats are passed as their bits, in the low half of a word. Narrowing rounds to nearest, ties to even. */

float float_from_f16(int32_t half) {
    const uint32_t rest = (uint32_t)half & 0x7fff, sign = (uint32_t)half << 16 & SIGN_BIT;
    if (rest < 0x400) return from_bits(bits_of((float)(int32_t)rest * 0x1p-24f) | sign);
    return from_bits(sign | ((rest << 13) + ((rest < 0x7c00 ? 112u : 224u) << 23)));
}

static inline uint32_t drop_bits(uint32_t bits, int32_t count) {
    return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

int32_t float_to_f16(float x) {
    const float a = magnitude(x);
    uint32_t rest = __builtin_isnan(x) ? 0x7e00 : 0x7c00;
    if (a < 0x1p-14f) {
        rest = bits_of(a + 0.5f) - bits_of(0.5f);
    } else if (a < 0x1p16f) {
        rest = drop_bits(bits_of(a) - (112u << 23), 13);
    }
    return (int32_t)(bits_of(x) >> 31 << 15 | rest);
}

int32_t float_to_bf16(float x) { return (int32_t)(__builtin_isnan(x) ? bits_of(x) >> 16 | 0x40 : drop_bits(bits_of(x), 16)); }
