/* The memory functions that a bundle may call, so that the firmware needs no C library. */
#include <stddef.h>
#include <stdint.h>

void *memcpy(void *destination, const void *source, size_t size) {
    for (size_t i = 0; i != size; i++) ((uint8_t *)destination)[i] = ((const uint8_t *)source)[i];
    return destination;
}

void *memmove(void *destination, const void *source, size_t size) {
    if ((uintptr_t)destination <= (uintptr_t)source) return memcpy(destination, source, size);
    while (size-- != 0) ((uint8_t *)destination)[size] = ((const uint8_t *)source)[size];
    return destination;
}

void *memset(void *destination, int byte, size_t size) {
    for (size_t i = 0; i != size; i++) ((uint8_t *)destination)[i] = (uint8_t)byte;
    return destination;
}

#ifdef __ARM_EABI__
void __aeabi_memcpy(void *destination, const void *source, size_t size) { memcpy(destination, source, size); }
void __aeabi_memmove(void *destination, const void *source, size_t size) { memmove(destination, source, size); }
void __aeabi_memset(void *destination, size_t size, int byte) { memset(destination, byte, size); }
void __aeabi_memclr(void *destination, size_t size) { memset(destination, 0, size); }

/* The forms for pointers that are known to be aligned. */
#define ALIAS(name, suffix) __typeof__(name) name##suffix __attribute__((alias(#name)))
ALIAS(__aeabi_memcpy, 4);
ALIAS(__aeabi_memcpy, 8);
ALIAS(__aeabi_memmove, 4);
ALIAS(__aeabi_memmove, 8);
ALIAS(__aeabi_memset, 4);
ALIAS(__aeabi_memset, 8);
ALIAS(__aeabi_memclr, 4);
ALIAS(__aeabi_memclr, 8);
#endif
