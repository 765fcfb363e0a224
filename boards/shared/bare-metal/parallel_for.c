/* Runs a library for several cores on one. A board with more defines its own hook. */
#include "config.h"

/* Last to first, so that a task that counted on an earlier one would show. */
__attribute__((weak))
void BUNDLE_FUNCTION(parallel_for)(void (*task)(void *context, int index), void *context, int count) {
    while (count-- > 0) task(context, count);
}
