/* The instruction timing tables of the Cortex-M0+, M3 and M4 technical reference manuals, at zero wait states. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum table { NO_TABLE, M0PLUS, M3, M4 };

static inline unsigned thumb_size(const uint16_t *halves) { return halves[0] >= 0xE800 ? 4 : 2; }

/* A taken jump adds these cycles, to refill the pipeline. */
static inline unsigned refill_cycles(enum table table) { return table == NO_TABLE ? 0 : table == M0PLUS ? 1 : 2; }

/* Returns one instruction's cycles, and updates `after_load` for the next one. */
unsigned table_cycles(enum table table, const uint16_t *halves, bool *after_load);
