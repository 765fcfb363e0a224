/* Counts how often each step is taken, in a hash table. */
#include "steps.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>

enum { BUCKETS = 65521 };

struct step {
    struct stretch before, stretch;
    uint64_t times;
    struct totals totals;
    struct step *in_bucket, *in_order;
};

static struct step *buckets[BUCKETS], *first, **last = &first;

static bool same(const struct stretch *a, const struct stretch *b) { return a->start == b->start && a->end == b->end; }

void count_step(const struct stretch *before, const struct stretch *stretch) {
    struct step **place = &buckets[(before->start * 31 + stretch->end) % BUCKETS];
    while (*place && !(same(&(*place)->before, before) && same(&(*place)->stretch, stretch)))
        place = &(*place)->in_bucket;
    if (!*place) {
        *place = *last = malloc(sizeof **place);
        **place = (struct step){.before = *before, .stretch = *stretch};
        last = &(*place)->in_order;
    }
    (*place)->times++;
    (*place)->totals.instructions += stretch->instructions;
    (*place)->totals.cycles += stretch->cycles;
}

struct totals flush_steps(FILE *file) {
    struct totals all = {0};
    for (struct step *s = first; s; s = s->in_order) {
        if (!s->times) continue;
        fprintf(file, "step: %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n",
                s->before.start, s->before.end, s->stretch.start, s->stretch.end,
                s->times, s->totals.instructions, s->totals.cycles, s->stretch.function);
        all.instructions += s->totals.instructions;
        all.cycles += s->totals.cycles;
        s->times = 0;
        s->totals = (struct totals){0};
    }
    return all;
}
