/* Runs a library for several cores on threads. */
#include "config.h"

#if BUNDLE_CONSTANT(CORES) > 1
#define PARALLEL_FOR BUNDLE_FUNCTION(parallel_for)
/* Weak, so that a board can define its own. */
__attribute__((weak)) __typeof__(PARALLEL_FOR) PARALLEL_FOR;
#include "pthreads.h"
#endif
