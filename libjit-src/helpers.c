/* What a library takes from libgcc and the C library, for an image, which can link to neither.
 *
 * Each routine has the name that Arm's run-time ABI or libgcc gives it, and an image keeps only those that it calls. The
 * code generator turns some operators into calls of these routines, so none may use the operator that it implements.
 */
#include <stddef.h>

#include "helpers/integers.h"
#include "helpers/soft_float.h"

static inline bool are_aligned(const void *a, const void *b) { return (((uintptr_t)a | (uintptr_t)b) & 3) == 0; }

/* It copies upwards, which memmove relies on. */
void *memcpy(void *destination, const void *source, size_t size) {
    uint8_t *to = destination, *end = to + size;
    const uint8_t *from = source;
    if (are_aligned(to, from)) {
        for (uint8_t *words_end = to + (size & ~(size_t)3); to != words_end; to += 4, from += 4) {
            *(uint32_t *)to = *(const uint32_t *)from;
        }
    }
    while (to != end) *to++ = *from++;
    return destination;
}

void *memmove(void *destination, const void *source, size_t size) {
    if ((uintptr_t)destination <= (uintptr_t)source) return memcpy(destination, source, size);
    uint8_t *to = (uint8_t *)destination + size;
    const uint8_t *from = (const uint8_t *)source + size;
    if (are_aligned(to, from)) {
        for (uint8_t *words_end = to - (size & ~(size_t)3); to != words_end; to -= 4, from -= 4) {
            ((uint32_t *)to)[-1] = ((const uint32_t *)from)[-1];
        }
    }
    while (to != destination) *--to = *--from;
    return destination;
}

void *memset(void *destination, int byte, size_t size) {
    uint8_t *to = destination, *end = to + size;
    if (are_aligned(to, to)) {
        uint32_t word = (uint8_t)byte * 0x01010101u;
        for (uint8_t *words_end = to + (size & ~(size_t)3); to != words_end; to += 4) *(uint32_t *)to = word;
    }
    while (to != end) *to++ = (uint8_t)byte;
    return destination;
}

int32_t __clzsi2(uint32_t x) { return leading_zeros(x); }
int32_t __clzdi2(uint64_t x) { return high(x) ? __clzsi2(high(x)) : 32 + __clzsi2(low(x)); }
int32_t __ctzsi2(uint32_t x) { return 31 - __clzsi2(x & -x); }
int32_t __ctzdi2(uint64_t x) { return low(x) ? __ctzsi2(low(x)) : 32 + __ctzsi2(high(x)); }
int32_t __popcountsi2(uint32_t x) { return set_bits(x); }
int32_t __popcountdi2(uint64_t x) { return __popcountsi2(low(x)) + __popcountsi2(high(x)); }

/* Arm. A float is passed as its bits under every ABI, and a remainder is returned in the registers after the quotient. */

#define MEMORY_ROUTINES(align)                                                                                   \
    void __aeabi_memcpy##align(void *to, const void *from, size_t size) { memcpy(to, from, size); }              \
    void __aeabi_memmove##align(void *to, const void *from, size_t size) { memmove(to, from, size); }            \
    void __aeabi_memset##align(void *to, size_t size, int byte) { memset(to, byte, size); }                      \
    void __aeabi_memclr##align(void *to, size_t size) { memset(to, 0, size); }
MEMORY_ROUTINES()
MEMORY_ROUTINES(4)
MEMORY_ROUTINES(8)

uint64_t __aeabi_uidivmod(uint32_t n, uint32_t d) { return divide_words(n, d); }
uint32_t __aeabi_uidiv(uint32_t n, uint32_t d) { return low(divide_words(n, d)); }

uint64_t __aeabi_idivmod(int32_t n, int32_t d) {
    uint64_t both = divide_words(negated_if(n < 0, n), negated_if(d < 0, d));
    return joined(negated_if(n < 0, high(both)), negated_if((n ^ d) < 0, low(both)));
}

int32_t __aeabi_idiv(int32_t n, int32_t d) { return low(__aeabi_idivmod(n, d)); }

unsigned __int128 __aeabi_uldivmod(uint64_t n, uint64_t d) {
    uint64_t quotient = divide_longs(&n, d);
    return (unsigned __int128)n << 64 | quotient;
}

unsigned __int128 __aeabi_ldivmod(int64_t n, int64_t d) {
    unsigned __int128 both = __aeabi_uldivmod(long_negated_if(n < 0, n), long_negated_if(d < 0, d));
    return (unsigned __int128)long_negated_if(n < 0, both >> 64) << 64 | long_negated_if((n ^ d) < 0, both);
}

uint64_t __aeabi_lmul(uint64_t a, uint64_t b) { return multiply_longs(a, b); }
uint64_t __aeabi_llsl(uint64_t x, int32_t count) { return shift_left(x, count); }
uint64_t __aeabi_llsr(uint64_t x, int32_t count) { return shift_right(x, count); }
uint64_t __aeabi_lasr(uint64_t x, int32_t count) { return shift_right_signed(x, count); }

uint32_t __aeabi_fadd(uint32_t a, uint32_t b) { return float_sum(a, b); }
uint32_t __aeabi_fsub(uint32_t a, uint32_t b) { return __aeabi_fadd(a, b ^ SIGN); }
uint32_t __aeabi_fmul(uint32_t a, uint32_t b) { return float_product(a, b, product_from_halves); }
uint32_t __aeabi_fdiv(uint32_t a, uint32_t b) { return float_quotient(a, b); }

int32_t __aeabi_fcmpun(uint32_t a, uint32_t b) { return are_unordered(a, b); }
int32_t __aeabi_fcmpeq(uint32_t a, uint32_t b) { return !are_unordered(a, b) && rank(a) == rank(b); }
int32_t __aeabi_fcmplt(uint32_t a, uint32_t b) { return !are_unordered(a, b) && rank(a) < rank(b); }
int32_t __aeabi_fcmple(uint32_t a, uint32_t b) { return !are_unordered(a, b) && rank(a) <= rank(b); }
int32_t __aeabi_fcmpge(uint32_t a, uint32_t b) { return !are_unordered(a, b) && rank(a) >= rank(b); }
int32_t __aeabi_fcmpgt(uint32_t a, uint32_t b) { return !are_unordered(a, b) && rank(a) > rank(b); }

uint32_t __aeabi_f2iz(uint32_t x) { return float_to_word(x); }
uint32_t __aeabi_f2uiz(uint32_t x) { return float_to_word(x); }
uint64_t __aeabi_f2lz(uint32_t x) { return float_to_long(x); }
uint64_t __aeabi_f2ulz(uint32_t x) { return float_to_long(x); }
uint32_t __aeabi_i2f(int32_t x) { return float_from_word(x & SIGN, negated_if(x < 0, x), 0); }
uint32_t __aeabi_ui2f(uint32_t x) { return float_from_word(0, x, 0); }
uint32_t __aeabi_l2f(int64_t x) { return float_from_long(high(x) & SIGN, long_negated_if(x < 0, x)); }
uint32_t __aeabi_ul2f(uint64_t x) { return float_from_long(0, x); }

/* RISC-V. A float is passed as the ABI passes any other. */

static inline uint32_t bits_of(float x) { return (union { float x; uint32_t bits; }){x}.bits; }
static inline float from_bits(uint32_t bits) { return (union { uint32_t bits; float x; }){bits}.x; }

uint32_t __mulsi3(uint32_t a, uint32_t b) { return multiply_words(a, b); }
uint32_t __udivsi3(uint32_t n, uint32_t d) { return low(__aeabi_uidivmod(n, d)); }
uint32_t __umodsi3(uint32_t n, uint32_t d) { return high(__aeabi_uidivmod(n, d)); }
uint32_t __divsi3(int32_t n, int32_t d) { return low(__aeabi_idivmod(n, d)); }
uint32_t __modsi3(int32_t n, int32_t d) { return high(__aeabi_idivmod(n, d)); }

uint64_t __muldi3(uint64_t a, uint64_t b) { return multiply_longs(a, b); }
uint64_t __udivdi3(uint64_t n, uint64_t d) { return __aeabi_uldivmod(n, d); }
uint64_t __umoddi3(uint64_t n, uint64_t d) { return __aeabi_uldivmod(n, d) >> 64; }
uint64_t __divdi3(int64_t n, int64_t d) { return __aeabi_ldivmod(n, d); }
uint64_t __moddi3(int64_t n, int64_t d) { return __aeabi_ldivmod(n, d) >> 64; }
uint64_t __ashldi3(uint64_t x, int32_t count) { return shift_left(x, count); }
uint64_t __lshrdi3(uint64_t x, int32_t count) { return shift_right(x, count); }
uint64_t __ashrdi3(uint64_t x, int32_t count) { return shift_right_signed(x, count); }

float __addsf3(float a, float b) { return from_bits(float_sum(bits_of(a), bits_of(b))); }
float __subsf3(float a, float b) { return __addsf3(a, from_bits(bits_of(b) ^ SIGN)); }
float __mulsf3(float a, float b) { return from_bits(float_product(bits_of(a), bits_of(b), native_product)); }
float __divsf3(float a, float b) { return from_bits(float_quotient(bits_of(a), bits_of(b))); }

/* The caller compares the result with zero, so a NaN gives whichever sign makes that comparison false. */
int32_t __lesf2(float a, float b) { return float_order(bits_of(a), bits_of(b), 1); }
int32_t __gesf2(float a, float b) { return float_order(bits_of(a), bits_of(b), -1); }
int32_t __eqsf2(float a, float b) { return __lesf2(a, b); }
int32_t __nesf2(float a, float b) { return __lesf2(a, b); }
int32_t __ltsf2(float a, float b) { return __lesf2(a, b); }
int32_t __gtsf2(float a, float b) { return __gesf2(a, b); }
int32_t __unordsf2(float a, float b) { return are_unordered(bits_of(a), bits_of(b)); }

uint32_t __fixsfsi(float x) { return float_to_word(bits_of(x)); }
uint32_t __fixunssfsi(float x) { return float_to_word(bits_of(x)); }
uint64_t __fixsfdi(float x) { return float_to_long(bits_of(x)); }
uint64_t __fixunssfdi(float x) { return float_to_long(bits_of(x)); }
float __floatsisf(int32_t x) { return from_bits(__aeabi_i2f(x)); }
float __floatunsisf(uint32_t x) { return from_bits(__aeabi_ui2f(x)); }
float __floatdisf(int64_t x) { return from_bits(__aeabi_l2f(x)); }
float __floatundisf(uint64_t x) { return from_bits(__aeabi_ul2f(x)); }

/* As in tinsmith_image.h. */
struct feed {
    int32_t (*read)(void *user, int32_t input, void *rows, int32_t first, int32_t count);
    void *user;
};

/* An image's NAME_read_inputN calls this, since it cannot link to the program's. */
int32_t helpers_read(const struct feed *feed, void *rows, int32_t first, int32_t count, int32_t input) {
    return feed && feed->read ? feed->read(feed->user, input, rows, first, count) : 1;
}
