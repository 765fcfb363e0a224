/* Checks all of a file of external weights, whose layout docs/linking.md describes. */
#include <stdint.h>

#include "sha256.h"

#define HEADER_BYTES 32
#define DIGEST_BYTES 16

/* Returns 1 if the `readable` bytes start with a file of `size` bytes, which has this header at both ends, and between
 * them what the header's digest is of. */
int32_t weights_are_intact(const uint8_t *file, uint32_t readable, uint32_t size, uint32_t align, const uint8_t *header) {
    if (!file || ((uintptr_t)file & (align - 1)) != 0 || readable < size) return 0;
    for (uint32_t i = 0; i != HEADER_BYTES; i++) {
        if (file[i] != header[i] || file[size - HEADER_BYTES + i] != header[i]) return 0;
    }
    const uint8_t *digest = header + HEADER_BYTES - DIGEST_BYTES;
    return tinsmith_sha256_matches(file + HEADER_BYTES, size - 2 * HEADER_BYTES, digest, DIGEST_BYTES);
}
