/* Takes the place of harness.c in an image that needs no files: runs the samples inside it, and prints the outputs. */
#include <stdint.h>

#include "config.h"
#include "core.h"
#include "system.h"

/* Their count as a word, then the bytes of each one's inputs. */
__asm__(".pushsection .rodata.samples, \"a\"\n"
        ".balign 4\n"
        "samples: .incbin \"samples.bin\"\n"
        ".popsection");
extern const uint32_t samples[] __attribute__((visibility("hidden")));

/* C has no empty arrays. */
static _Alignas(BUNDLE_CONSTANT(ARENA_ALIGN)) uint8_t arena[BUNDLE_CONSTANT(ARENA_SIZE) + 1];
static _Alignas(BUNDLE_CONSTANT(ARENA_ALIGN)) uint8_t state[BUNDLE_CONSTANT(STATE_SIZE) + 1];
#if BUNDLE_CONSTANT(FAST_SIZE) > 0
static _Alignas(BUNDLE_CONSTANT(ARENA_ALIGN)) uint8_t fast_area[BUNDLE_CONSTANT(FAST_SIZE)];
#endif

/* Each call of the console halts a real core for the probe, so text is sent a line at a time. */
static void put(char character) {
    static char line[128];
    static size_t length;
    line[length++] = character;
    if (character == '\n' || length == sizeof line - 1) {
        line[length] = '\0';
        system_print(line);
        length = 0;
    }
}

static void put_text(const char *text) {
    while (*text != '\0') put(*text++);
}

static __attribute__((noinline)) void put_digits(uint64_t value, int least) {
    char digits[20];
    int count = 0;
    for (; value != 0 || count < least; value /= 10) digits[count++] = (char)('0' + value % 10);
    while (count != 0) put(digits[--count]);
}

static void put_integer(int64_t value) {
    if (value < 0) put('-');
    put_digits(value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

/* To six places, with integers alone, since soft float would take kilobytes of flash. */
static __attribute__((unused)) void put_float(float value) {
    uint32_t bits = (union { float value; uint32_t bits; }){value}.bits;
    int exponent = (int)(bits >> 23 & 0xFF) - 150;
    uint64_t millionths = (uint64_t)((bits & 0x7FFFFF) | 0x800000) * 1000000;
    if (bits >> 31) put('-');
    if (exponent > 20) {
        put_text(bits << 1 > 0xFF000000 ? "nan" : bits << 1 == 0xFF000000 ? "inf" : "huge");
        return;
    }
    if (exponent >= 0) millionths <<= exponent;
    else millionths = exponent < -60 ? 0 : ((millionths >> (-exponent - 1)) + 1) >> 1;
    put_digits(millionths / 1000000, 1);
    put('.');
    put_digits(millionths % 1000000, 6);
}

#define READ_PORT(port) \
    for (size_t i = 0; i != BUNDLE_CONSTANT(port##_BYTES); i++) arena[BUNDLE_CONSTANT(port##_OFFSET) + i] = *next++;

/* A fed input is read where it lies, among the samples. */
#define DEFINE_READER(index)                                                                       \
    static const volatile uint8_t *source##index;                                                  \
    int BUNDLE_FUNCTION(read_input##index)(void *user, void *rows, int32_t first, int32_t count) { \
        const size_t row = BUNDLE_CONSTANT(INPUT##index##_ROW_BYTES), start = (size_t)first * row; \
        (void)user;                                                                                \
        for (size_t i = 0; i != (size_t)count * row; i++) ((uint8_t *)rows)[i] = source##index[start + i]; \
        return 0;                                                                                  \
    }
#define NOTHING(port)
FOR_EACH_INPUT_BY_KIND(NOTHING, DEFINE_READER)

#define PREPARE_FEED(index) \
    source##index = next;   \
    next += BUNDLE_CONSTANT(INPUT##index##_BYTES);

#define PRINT_OUTPUT(index)                                                   \
    put_text("  output " #index ":");                                         \
    for (size_t i = 0; i != BUNDLE_CONSTANT(OUTPUT##index##_ELEMENTS); i++) { \
        __auto_type value = BUNDLE_FUNCTION(output##index)(arena)[i];         \
        put(' ');                                                             \
        _Generic(value, float: put_float, default: put_integer)(value);       \
    }                                                                         \
    put('\n');

int main(void) {
    if (!WEIGHTS_ARE_INTACT()) {
        system_print("the external weights are damaged, or are another build's\n");
        return 1;
    }
    const uint8_t *next __attribute__((unused)) = (const uint8_t *)&samples[1];
    BUNDLE_FUNCTION(reset)(state);
    for (uint32_t sample = 0; sample < samples[0]; sample++) {
        FOR_EACH_INPUT_BY_KIND(READ_PORT, PREPARE_FEED)
        uint64_t start = core_timer_start();
        int status = BUNDLE_RUN(arena, state);
        uint64_t ticks = core_timer_stop() - start;

        put_text("sample ");
        put_digits(sample, 1);
        if (status != 0) {
            put_text(": the library returned status ");
            put_integer(status);
            put('\n');
            return 1;
        }
        if (ticks != 0) {
            put_text(": ");
            put_digits(ticks, 1);
            put_text(" ticks of the core's timer");
        }
        put('\n');
        FOR_EACH_OUTPUT_INDEX(PRINT_OUTPUT)
    }
    return 0;
}
