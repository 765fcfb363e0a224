/* The harness's files, through the C library. */
#include "system.h"

#include <stdio.h>
#include <stdlib.h>

static _Noreturn void fail(const char *path) {
    perror(path);
    exit(EXIT_FAILURE);
}

void system_read(void *data, size_t size) {
    static FILE *file;
    if (file == NULL) file = fopen("samples.bin", "rb");
    if (file == NULL || fread(data, 1, size, file) != size) fail("samples.bin");
}

/* Flushes, so that after a crash the file shows which sample caused it. */
void system_write(const void *data, size_t size) {
    static FILE *file;
    if (file == NULL) file = fopen("results.bin", "wb");
    if (file == NULL || fwrite(data, 1, size, file) != size || fflush(file) != 0) fail("results.bin");
}

void system_print(const char *text) { fputs(text, stdout); }
