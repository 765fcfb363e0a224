#include "trace.h"

#include <stdio.h>
#include <stdlib.h>

enum { HASH_BITS = 16 };

struct transition {
    struct stretch before, stretch;
    uint64_t times, index;
    struct transition *next_in_bucket, *next_in_window;
};

static FILE *file;
static struct transition *buckets[1 << HASH_BITS];
static uint64_t transitions_known, transitions_written;

/* Those that this window has taken, in the order that it first took them. */
static struct transition *window, **window_end = &window;
static uint64_t window_length;

static _Noreturn void fail(void) {
    perror("meter");
    exit(EXIT_FAILURE);
}

void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) fail();
    return memory;
}

bool trace_open(const char *path) { return (file = fopen(path, "wb")) != NULL; }

static bool same(struct stretch a, struct stretch b) { return a.first == b.first && a.last == b.last; }

static struct transition *find(struct stretch before, struct stretch stretch) {
    uint64_t hash = (before.first << 20 ^ stretch.last) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - HASH_BITS);
    struct transition **place = &buckets[hash];
    while (*place && !(same((*place)->before, before) && same((*place)->stretch, stretch)))
        place = &(*place)->next_in_bucket;
    if (!*place) {
        *place = allocate(sizeof **place);
        **place = (struct transition){.before = before, .stretch = stretch, .index = transitions_known++};
    }
    return *place;
}

void trace_count(struct stretch before, struct stretch stretch) {
    struct transition *transition = find(before, stretch);
    if (transition->times++ != 0) return;
    transition->next_in_window = NULL;
    *window_end = transition;
    window_end = &transition->next_in_window;
    window_length++;
}

static void write_word(uint64_t word) { fwrite(&word, sizeof word, 1, file); }

void trace_end_window(uint64_t misses, uint64_t blocks_on_other_cores) {
    write_word(misses);
    write_word(blocks_on_other_cores);
    write_word(window_length);
    for (struct transition *each = window; each; each = each->next_in_window) {
        write_word(each->index);
        write_word(each->times);
        each->times = 0;
        if (each->index < transitions_written) continue;
        write_word(each->before.first);
        write_word(each->before.last);
        write_word(each->stretch.first);
        write_word(each->stretch.last);
    }
    if (fflush(file) != 0 || ferror(file)) fail();
    transitions_written = transitions_known;
    window = NULL;
    window_end = &window;
    window_length = 0;
}
