/* Compares an image's memory routines with the C library's, at each alignment and overlap. */
#include <stdint.h>
#include <string.h>

#define memcpy own_memcpy
#define memmove own_memmove
#define memset own_memset
#include "helpers.c"
#undef memcpy
#undef memmove
#undef memset

int main(void) {
    for (size_t trial = 0; trial < 4 * 12 * 12 * 20; trial++) {
        size_t routine = trial % 4, to = trial / 4 % 12, from = trial / 48 % 12, size = trial / 576;
        _Alignas(4) uint8_t found[64], expected[64];
        for (uint8_t i = 0; i < 64; i++) found[i] = expected[i] = i + 1;
        switch (routine) {
        case 0: __aeabi_memcpy(found + to, found + 32 + from, size), memcpy(expected + to, expected + 32 + from, size); break;
        case 1: __aeabi_memmove(found + to, found + from, size), memmove(expected + to, expected + from, size); break;
        case 2: __aeabi_memset(found + to, size, -(int)from), memset(expected + to, -(int)from, size); break;
        case 3: __aeabi_memclr(found + to, size), memset(expected + to, 0, size); break;
        }
        if (memcmp(found, expected, 64) != 0) return 1;
    }
    return 0;
}
