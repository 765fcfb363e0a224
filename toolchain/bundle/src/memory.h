/* All the memory of a run. It is the same in every bundle, and a field that a bundle does not use may be NULL. */
#ifndef TINSMITH_MEMORY_FORMAT
#define TINSMITH_MEMORY_FORMAT 1
struct tinsmith_memory {
    void *arena, *state;
    void *fast;          /* FAST_SIZE bytes, aligned like the arena */
    const void *weights; /* the file of external weights */
    void *user;          /* handed to each read_input function */
};
#endif
