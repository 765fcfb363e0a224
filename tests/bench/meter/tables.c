#include "tables.h"

enum kind { PLAIN, LOAD, STORE, MULTIPLE, MAC, LONG_MULTIPLY, DIVIDE, FLOAT_MAC, FLOAT_DIVIDE };
/* Only a MULTIPLE has words: the number of registers that it loads or stores. */
struct decoded { enum kind kind; int words; };

static struct decoded decode16(uint16_t h) {
    if ((h & 0xF800) == 0x4800) return (struct decoded){LOAD, 0};
    if ((h & 0xF000) == 0x5000) return (struct decoded){(h >> 9 & 7) >= 3 ? LOAD : STORE, 0};
    if (h >= 0x6000 && h < 0xA000) return (struct decoded){h & 0x800 ? LOAD : STORE, 0};
    if ((h & 0xF600) == 0xB400) return (struct decoded){MULTIPLE, __builtin_popcount(h & 0x1FF)};
    if ((h & 0xF000) == 0xC000) return (struct decoded){MULTIPLE, __builtin_popcount(h & 0xFF)};
    return (struct decoded){PLAIN, 0};
}

/* `h` is the first halfword of the encoding, and `l` the second. */
static struct decoded decode32(uint16_t h, uint16_t l) {
    if ((h & 0xFE40) == 0xE800) return (struct decoded){MULTIPLE, __builtin_popcount(l)};
    if ((h & 0xFE40) == 0xE840) return (struct decoded){MULTIPLE, 2};
    if ((h & 0xFE00) == 0xF800) return (struct decoded){h & 0x10 ? LOAD : STORE, 0};
    if ((h & 0xFFD0) == 0xFB90 && (l & 0xF0) == 0xF0) return (struct decoded){DIVIDE, 0};
    if ((h & 0xFFF0) == 0xFB00 && l < 0xF000) return (struct decoded){MAC, 0};
    if ((h & 0xFF80) == 0xFB80) return (struct decoded){LONG_MULTIPLY, 0};
    if ((h & 0xFE00) == 0xEC00 && (l & 0x0E00) == 0x0A00) {
        if ((h & 0xFFE0) == 0xEC40) return (struct decoded){MULTIPLE, 1};
        if ((h & 0xFF20) != 0xED00) return (struct decoded){MULTIPLE, l & 0xFF};
        return l & 0x100 ? (struct decoded){MULTIPLE, 2} : (struct decoded){h & 0x10 ? LOAD : STORE, 0};
    }
    if ((h & 0xFF00) == 0xEE00 && (l & 0x0E10) == 0x0A00) {
        int op = (h >> 5 & 4) | (h >> 4 & 3);
        if (op == 4 || (op == 7 && (h & 0xF) == 1 && (l & 0xC0) == 0xC0)) return (struct decoded){FLOAT_DIVIDE, 0};
        if (op < 2 || op == 5 || op == 6) return (struct decoded){FLOAT_MAC, 0};
    }
    return (struct decoded){PLAIN, 0};
}

unsigned table_cycles(enum table table, const uint16_t *halves, bool *after_load) {
    if (table == NO_TABLE) return 1;
    struct decoded now = thumb_size(halves) == 2 ? decode16(halves[0]) : decode32(halves[0], halves[1]);
    bool pipelined = table != M0PLUS && *after_load; /* Neighbouring loads overlap. */
    *after_load = now.kind == LOAD;
    switch (now.kind) {
    case LOAD: return pipelined ? 1 : 2;
    case STORE: return table == M0PLUS ? 2 : 1;
    case MULTIPLE: return 1 + now.words;
    case MAC: return table == M3 ? 2 : 1;
    case LONG_MULTIPLY: return table == M3 ? 5 : 1; /* A real M3 takes 3 to 7. */
    case DIVIDE: return 7;                          /* A real core takes 2 to 12. */
    case FLOAT_MAC: return 3;
    case FLOAT_DIVIDE: return 14;
    default: return 1;
    }
}
