/* Does the operations of Arm's semihosting that runtime.c asks for, with the calls of QEMU's Xtensa simulator. */
#include "core.h"
#include "semihosting.h"

enum call { CALL_EXIT = 1, CALL_READ = 3, CALL_WRITE = 4, CALL_OPEN = 5 };
enum { READ_ONLY = 0, WRITE_ONLY = 1, STANDARD_ERROR = 2 };

/* In start.S. */
uintptr_t simulator_call(enum call call, uintptr_t first, uintptr_t second, uintptr_t third);

uintptr_t core_semihost(uintptr_t operation, const void *arguments) {
    const uintptr_t *words = arguments;
    switch (operation) {
    case OPEN: return simulator_call(CALL_OPEN, words[0], words[1] == READ_BINARY ? READ_ONLY : WRITE_ONLY, 0);
    case READ: return words[2] - simulator_call(CALL_READ, words[0], words[1], words[2]);
    case WRITE: return words[2] - simulator_call(CALL_WRITE, words[0], words[1], words[2]);
    case WRITE_TEXT:
        for (const char *at = arguments; *at != '\0'; at++) simulator_call(CALL_WRITE, STANDARD_ERROR, (uintptr_t)at, 1);
        return 0;
    default: return simulator_call(CALL_EXIT, words[1], 0, 0);
    }
}
