/* Division of 64-bit integers, for a target whose integer code calls no helpers. */
#include <stdint.h>

#include "helpers/integers.h"

uint64_t integer_divide_unsigned(uint64_t dividend, uint64_t divisor) { return divide_longs(&dividend, divisor); }

static inline uint64_t absolute(int64_t x) { return x < 0 ? -(uint64_t)x : (uint64_t)x; }

int64_t integer_divide(int64_t dividend, int64_t divisor) {
    const uint64_t quotient = integer_divide_unsigned(absolute(dividend), absolute(divisor));
    return (int64_t)((dividend < 0) != (divisor < 0) ? -quotient : quotient);
}
