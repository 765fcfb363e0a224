/* What an architecture's start-up code hands over to. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <stdint.h>

/* Sets up .data and .bss, runs `main` and ends the emulation with its status. Needs a stack. */
_Noreturn void runtime_start(void);

/* Prints the core's own code for the cause and the faulting address, and ends the emulation. */
_Noreturn void runtime_fault(uintptr_t cause, uintptr_t pc);

#endif
