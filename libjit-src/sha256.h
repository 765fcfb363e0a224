/* SHA-256 (FIPS 180-4), written for little flash and little stack. */

static inline uint32_t tinsmith_sha256_rotate(uint32_t x, int count) { return x >> count | x << (32 - count); }

/* Mixes a block into the hash. `words` holds the block, and then the last 16 words of its schedule. */
static inline void tinsmith_sha256_block(uint32_t hash[8], uint32_t words[16]) {
    static const uint32_t constants[64] = {
        0x428a2f98u, 0x71374491u, 0xb5c0fbcfu, 0xe9b5dba5u, 0x3956c25bu, 0x59f111f1u, 0x923f82a4u, 0xab1c5ed5u,
        0xd807aa98u, 0x12835b01u, 0x243185beu, 0x550c7dc3u, 0x72be5d74u, 0x80deb1feu, 0x9bdc06a7u, 0xc19bf174u,
        0xe49b69c1u, 0xefbe4786u, 0x0fc19dc6u, 0x240ca1ccu, 0x2de92c6fu, 0x4a7484aau, 0x5cb0a9dcu, 0x76f988dau,
        0x983e5152u, 0xa831c66du, 0xb00327c8u, 0xbf597fc7u, 0xc6e00bf3u, 0xd5a79147u, 0x06ca6351u, 0x14292967u,
        0x27b70a85u, 0x2e1b2138u, 0x4d2c6dfcu, 0x53380d13u, 0x650a7354u, 0x766a0abbu, 0x81c2c92eu, 0x92722c85u,
        0xa2bfe8a1u, 0xa81a664bu, 0xc24b8b70u, 0xc76c51a3u, 0xd192e819u, 0xd6990624u, 0xf40e3585u, 0x106aa070u,
        0x19a4c116u, 0x1e376c08u, 0x2748774cu, 0x34b0bcb5u, 0x391c0cb3u, 0x4ed8aa4au, 0x5b9cca4fu, 0x682e6ff3u,
        0x748f82eeu, 0x78a5636fu, 0x84c87814u, 0x8cc70208u, 0x90befffau, 0xa4506cebu, 0xbef9a3f7u, 0xc67178f2u,
    };
    uint32_t a = hash[0], b = hash[1], c = hash[2], d = hash[3], e = hash[4], f = hash[5], g = hash[6], h = hash[7];
    int i;
    for (i = 0; i < 64; i++) {
        uint32_t first, second;
        if (i >= 16) {
            uint32_t early = words[(i + 1) & 15], late = words[(i + 14) & 15];
            words[i & 15] += words[(i + 9) & 15] +
                             (tinsmith_sha256_rotate(early, 7) ^ tinsmith_sha256_rotate(early, 18) ^ early >> 3) +
                             (tinsmith_sha256_rotate(late, 17) ^ tinsmith_sha256_rotate(late, 19) ^ late >> 10);
        }
        first = h + (g ^ (e & (f ^ g))) + constants[i] + words[i & 15] +
                (tinsmith_sha256_rotate(e, 6) ^ tinsmith_sha256_rotate(e, 11) ^ tinsmith_sha256_rotate(e, 25));
        second = ((a & b) | (c & (a | b))) +
                 (tinsmith_sha256_rotate(a, 2) ^ tinsmith_sha256_rotate(a, 13) ^ tinsmith_sha256_rotate(a, 22));
        h = g; g = f; f = e; e = d + first;
        d = c; c = b; b = a; a = first + second;
    }
    hash[0] += a; hash[1] += b; hash[2] += c; hash[3] += d;
    hash[4] += e; hash[5] += f; hash[6] += g; hash[7] += h;
}

/* Whether the digest of `size` bytes starts with the `length` bytes at `expected`. `size` must be under 2^31. */
static inline int tinsmith_sha256_matches(const uint8_t *bytes, uint32_t size, const uint8_t *expected, uint32_t length) {
    /* A one bit, zeros and the count of bits as 8 bytes fill the last block. */
    uint32_t padded = (size + 9 + 63) / 64 * 64, at, word = 0, words[16], hash[8];
    hash[0] = 0x6a09e667u; hash[1] = 0xbb67ae85u; hash[2] = 0x3c6ef372u; hash[3] = 0xa54ff53au;
    hash[4] = 0x510e527fu; hash[5] = 0x9b05688cu; hash[6] = 0x1f83d9abu; hash[7] = 0x5be0cd19u;
    for (at = 0; at != padded;) {
        do {
            word = word << 8 | (at < size ? (uint32_t)bytes[at] : at == size ? 0x80u : 0u);
            words[at / 4 & 15] = word;
        } while (++at % 64 != 0);
        if (at == padded) {
            words[14] = size >> 29;
            words[15] = size << 3;
        }
        tinsmith_sha256_block(hash, words);
#ifdef TINSMITH_WHILE_CHECKING
        TINSMITH_WHILE_CHECKING;
#endif
    }
    for (at = 0; at != length; at++) {
        if ((hash[at / 4] >> (24 - at % 4 * 8) & 0xFF) != expected[at]) return 0;
    }
    return 1;
}
