/* The hook must run tasks side by side, and give one core's outputs to several threads at once. */
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "many.h"
#include "one.h"

/* Ends only if all the tasks are under way together. */
static void meet(void *context, int index) {
    atomic_int *arrived = context;
    *arrived += 1 << index;
    while (*arrived != (1 << MANY_CORES) - 1) sched_yield();
}

static void *compare(void *unused) {
    _Alignas(ONE_ARENA_ALIGN) char one[ONE_ARENA_SIZE], many[MANY_ARENA_SIZE];
    for (int run = 0; run < 100; run++) {
        for (int i = 0; i < ONE_INPUT0_ELEMENTS; i++) one_input0(one)[i] = many_input0(many)[i] = (int8_t)rand();
        assert(one_run(one, NULL) == ONE_OK && many_run(many, NULL) == MANY_OK);
        assert(memcmp(one_output0(one), many_output0(many), ONE_OUTPUT0_BYTES) == 0);
    }
    return unused;
}

int main(void) {
    atomic_int arrived = 0;
    many_parallel_for(meet, &arrived, MANY_CORES);

    pthread_t other;
    assert(pthread_create(&other, NULL, compare, NULL) == 0);
    compare(NULL);
    return pthread_join(other, NULL);
}
