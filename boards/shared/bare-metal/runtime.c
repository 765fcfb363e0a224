/* The C run-time set-up, and the host's files through Arm's semihosting protocol, which RISC-V shares. */
#include "runtime.h"

#include "config.h"
#include "core.h"
#include "semihosting.h"
#include "system.h"

enum { APPLICATION_EXIT = 0x20026 };

/* The harness's own frames come on top of what it paints. */
static _Alignas(16) uint8_t stack[PAINTED_STACK_SIZE + 512] __attribute__((used, section(".stack")));

extern uint8_t data_image[], data_start[], data_end[], bss_start[], bss_end[];
int main(void);

static _Noreturn void leave(int status) {
    const uintptr_t arguments[] = {APPLICATION_EXIT, (uintptr_t)status};
    for (;;) core_semihost(EXIT_EXTENDED, arguments);
}

void system_print(const char *text) { core_semihost(WRITE_TEXT, text); }

static void print_hex(uintptr_t value) {
    char text[2 * sizeof value + 1];
    char *digit = &text[2 * sizeof value];
    *digit = '\0';
    do {
        *--digit = "0123456789abcdef"[value % 16];
        value /= 16;
    } while (value != 0);
    system_print("0x");
    system_print(digit);
}

static uintptr_t open_file(const char *path, enum mode mode) {
    size_t length = 0;
    while (path[length] != '\0') length++;
    const uintptr_t arguments[] = {(uintptr_t)path, mode, length};
    return core_semihost(OPEN, arguments);
}

static void move_bytes(enum operation operation, uintptr_t file, const void *data, size_t size) {
    const uintptr_t arguments[] = {file, (uintptr_t)data, size};
    if (size != 0 && core_semihost(operation, arguments) != 0) {
        system_print("cannot read the samples or write the results\n");
        leave(1);
    }
}

void system_read(void *data, size_t size) {
    static uintptr_t file; /* No handle is 0. */
    if (file == 0) file = open_file("samples.bin", READ_BINARY);
    move_bytes(READ, file, data, size);
}

void system_write(const void *data, size_t size) {
    static uintptr_t file;
    if (file == 0) file = open_file("results.bin", WRITE_BINARY);
    move_bytes(WRITE, file, data, size);
}

void runtime_start(void) {
    const uint8_t *image = data_image;
    for (uint8_t *at = data_start; at != data_end; at++) *at = *image++;
    for (uint8_t *at = bss_start; at != bss_end; at++) *at = 0;
    leave(main());
}

void runtime_fault(uintptr_t cause, uintptr_t pc) {
    system_print("the core faulted at ");
    print_hex(pc);
    system_print(" with " CORE_FAULT_CAUSE " ");
    print_hex(cause);
    system_print("\n");
    leave(1);
}
