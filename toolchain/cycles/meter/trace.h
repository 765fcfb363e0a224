/* Counts transitions, and writes them to the file that src/trace.rs reads and describes. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The addresses of its first and its last instruction. */
struct stretch { uint64_t first, last; };

bool trace_open(const char *path);
void trace_count(struct stretch before, struct stretch stretch);

/* Writes the counts since the last call, and clears them. */
void trace_end_window(uint64_t misses, uint64_t blocks_on_other_cores);

/* Gives zeroed memory, or else ends QEMU. */
void *allocate(size_t size);
