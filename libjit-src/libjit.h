/* What every routine of libjit shares.
 *
 * NAME.c defines the routine NAME, or those that start with NAME_. It is compiled once for each pointer width and then
 * serves every target, so it must not ask what the target is. There is no libc and no libm.
 *
 * A routine over arrays first takes a pointer to a constant struct of 32-bit fields, which specialisation folds into
 * the code: a test of a field costs nothing at run time.
 */
#ifndef LIBJIT_H
#define LIBJIT_H

#include <stdbool.h>
#include <stdint.h>

/* Defined nowhere. A call that survives specialisation stops the build. */
_Noreturn void unmet_requirement(void);

/* States what a routine needs of its constant parameters. */
static inline void require(bool condition) {
    if (!condition) unmet_requirement();
}

/* Writes the low 8 or 16 bits of a value to an array of that width. */
static inline void store_element(void *array, int32_t bits, int32_t index, int32_t value) {
    require(bits == 8 || bits == 16);
    if (bits == 8) {
        ((uint8_t *)array)[index] = (uint8_t)value;
    } else {
        ((uint16_t *)array)[index] = (uint16_t)value;
    }
}

#endif
