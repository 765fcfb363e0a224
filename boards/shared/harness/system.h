/* What the harness needs from the system under it. `core.h` adds what must be inlined. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <stddef.h>

/* Each moves exactly `size` bytes, from samples.bin or to results.bin, or else ends the program. */
void system_read(void *data, size_t size);
void system_write(const void *data, size_t size);

/* To the console. */
void system_print(const char *text);

#endif
