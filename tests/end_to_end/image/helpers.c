/* Stands in for a bundle's header. Its run digests the results of each operator that is a helper routine on some core. */
#include <stdint.h>

#define NET_ARENA_SIZE 128
#define NET_ARENA_ALIGN 8
#define NET_STATE_SIZE 0
#define NET_FAST_SIZE 0
#define NET_STACK_SIZE 1024
#define NET_INPUT0_OFFSET 0
#define NET_INPUT0_BYTES 4
#define NET_OUTPUT0_OFFSET 0
#define NET_OUTPUT0_BYTES 128

static inline uint32_t next(uint32_t *seed) {
    *seed ^= *seed << 13, *seed ^= *seed >> 17, *seed ^= *seed << 5;
    return *seed;
}

/* Runs of ones and zeros give ties, carries and extremes. */
static inline uint32_t draw_word(uint32_t *seed) {
    uint32_t x = next(seed), how = next(seed);
    if (how & 1) x = how & 2 ? 0xFFFFFFFF : 1;
    if (how & 4) x <<= how >> 8 & 31;
    if (how & 8) x >>= how >> 16 & 31;
    return how & 16 ? ~x : x;
}

static inline uint64_t draw_long(uint32_t *seed) {
    uint32_t low = draw_word(seed);
    return next(seed) & 3 ? (uint64_t)draw_word(seed) << 32 | low : low;
}

union word {
    uint32_t bits;
    float real;
};

/* Its exponent is near that of `other`, near either end of the range, or anywhere. */
static inline float draw_float(uint32_t *seed, float other) {
    uint32_t how = next(seed), near = (union word){.real = other}.bits >> 23;
    uint32_t exponents[] = {near + (how >> 8 & 3) - 2, near + (how >> 8 & 31), (how >> 8 & 3) - 2, how >> 8};
    return (union word){(how & 0x80000000) | (exponents[how & 3] & 255) << 23 | (draw_word(seed) & 0x7FFFFF)}.real;
}

/* All NaNs count as one. */
static inline uint32_t bits(float x) {
    uint32_t bits = (union word){.real = x}.bits;
    return bits << 1 > 0xFF000000 ? 0xFFFFFFFF : bits;
}

static inline uint32_t mixed(uint32_t digest, uint32_t word) {
    digest = (digest ^ word) * 0x9E3779B1;
    return digest ^ digest >> 15;
}

static inline void net_reset(void *state) { (void)state; }

static __attribute__((unused, noinline)) int net_run(void *arena, void *state) {
    uint32_t *digests = arena, seed = digests[0];
    (void)state;
    for (int i = 0; i < 32; i++) digests[i] = 0;
    for (int trial = 0; trial < 20000; trial++) {
        float a = draw_float(&seed, 1), b = draw_float(&seed, a);
        uint32_t m = draw_word(&seed), n = draw_word(&seed), size = bits(a) & 0x7FFFFFFF, is_positive = bits(a) == size;
        uint64_t p = draw_long(&seed), q = draw_long(&seed);
        uint32_t divisor = n == 0 || (n == 0xFFFFFFFF && m == 0x80000000) ? 3 : n;
        uint64_t long_divisor = q == 0 || (q + 1 == 0 && p == 1ull << 63) ? 3 : q;
        const uint64_t results[32] = {
            bits(a + b), bits(a - b), bits(a * b), bits(a / b),
            (a == b) | (a != b) << 1 | (a < b) << 2 | (a <= b) << 3 | (a > b) << 4 | (a >= b) << 5,
            __builtin_isunordered(a, b),
            size < 0x4F000000 ? (int32_t)a : 0, size < 0x4F800000 && is_positive ? (uint32_t)a : 0,
            size < 0x5F000000 ? (int64_t)a : 0, size < 0x5F800000 && is_positive ? (uint64_t)a : 0,
            bits((float)m), bits((float)(int32_t)m), bits((float)p), bits((float)(int64_t)p),
            m * n, m / divisor, m % divisor, (int32_t)m / (int32_t)divisor, (int32_t)m % (int32_t)divisor,
            p * q, p / long_divisor, p % long_divisor,
            (int64_t)p / (int64_t)long_divisor, (int64_t)p % (int64_t)long_divisor,
            p << (n & 63), p >> (n & 63), (int64_t)p >> (n & 63),
            __builtin_clz(divisor), __builtin_ctz(divisor), __builtin_popcount(m) + 64 * __builtin_popcountll(p),
            __builtin_clzll(long_divisor), __builtin_ctzll(long_divisor),
        };
        for (int i = 0; i < 32; i++) digests[i] = mixed(mixed(digests[i], (uint32_t)results[i]), results[i] >> 32);
    }
    return 0;
}
