/* What Debian's static LLVM and C++ library take from a glibc that is newer than 2.28. */

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

/* With 0, the C++ library always counts references atomically. */
char __libc_single_threaded = 0;

uint32_t arc4random(void) {
    uint32_t number;
    if (getrandom(&number, sizeof number, 0) != sizeof number) abort();
    return number;
}

/* LLVM asks only in order to print statistics, which Tinsmith never turns on. */
struct mallinfo2 {
    size_t fields[10];
};

struct mallinfo2 mallinfo2(void) { return (struct mallinfo2){{0}}; }
