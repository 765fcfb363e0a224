/* QEMU plugin: records what the guest executes between meter_start() and meter_stop().
 *
 *   qemu-system-arm ... -plugin ./meter.so,table=m4
 *
 * Each meter_stop() prints the steps (steps.h) on standard error, and then
 * "meter: instructions=N cycles=N misses=N". Cycles come from a table (tables.h); with none they equal
 * instructions. Misses are instruction fetches that a 1 KiB cache, the size of a typical flash accelerator,
 * would not serve. The meter uses version 1 of the plugin interface, which is QEMU 7.2's.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "steps.h"
#include "tables.h"

#define UNUSED __attribute__((unused))

/* Debian 12 packages no qemu-plugin.h, so the part of the interface that the meter uses is declared here. */
struct tb;
struct insn;
struct info { const char *target_name; };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct tb *, void (*)(unsigned, void *), int, void *);
size_t qemu_plugin_tb_n_insns(const struct tb *);
struct insn *qemu_plugin_tb_get_insn(const struct tb *, size_t);
const void *qemu_plugin_insn_data(const struct insn *);
size_t qemu_plugin_insn_size(const struct insn *);
uint64_t qemu_plugin_insn_vaddr(const struct insn *);
const char *qemu_plugin_insn_symbol(const struct insn *);

int qemu_plugin_version = 1;

static enum table table;
static bool thumb, running;
static struct stretch before, current;
static uint64_t misses;

/* The cache has 32 lines of 32 bytes, which are kept with the most recently used first. */
static void fetch(uint64_t line) {
    static uint64_t lines[32];
    int at = 0;
    while (at < 31 && lines[at] != line) at++;
    misses += lines[at] != line;
    memmove(lines + 1, lines, at * sizeof *lines);
    lines[0] = line;
}

/* QEMU also ends a block where no jump is taken, so blocks that touch are joined. */
static void on_block(UNUSED unsigned cpu, void *data) {
    const struct stretch *block = data;
    if (!running) return;
    if (!current.instructions) {
        current = *block;
    } else if (current.end == block->start) {
        current.end = block->end;
        current.instructions += block->instructions;
        current.cycles += block->cycles;
    } else {
        current.cycles += refill_cycles(table);
        count_step(&before, &current);
        before = current;
        current = *block;
    }
    for (uint64_t line = block->start / 32; line * 32 < block->end; line++) fetch(line);
}

static void on_start(UNUSED unsigned cpu, UNUSED void *data) {
    before = current = (struct stretch){0};
    misses = 0;
    running = true;
}

static void on_stop(UNUSED unsigned cpu, UNUSED void *data) {
    if (!running) return;
    running = false;
    count_step(&before, &current);
    struct totals totals = flush_steps(stderr);
    fprintf(stderr, "meter: instructions=%" PRIu64 " cycles=%" PRIu64 " misses=%" PRIu64 "\n",
            totals.instructions, totals.cycles, misses);
}

static void on_translate(UNUSED uint64_t id, struct tb *tb) {
    const char *name = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(tb, 0));
    if (!name || !*name) name = "?";
    if (!strcmp(name, "meter_start")) return qemu_plugin_register_vcpu_tb_exec_cb(tb, on_start, 0, NULL);
    if (!strcmp(name, "meter_stop")) return qemu_plugin_register_vcpu_tb_exec_cb(tb, on_stop, 0, NULL);

    struct stretch *block = calloc(1, sizeof *block);
    bool after_load = false;
    block->function = strdup(name);
    block->instructions = qemu_plugin_tb_n_insns(tb);
    block->start = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, 0));
    for (unsigned i = 0; i < block->instructions; i++) {
        struct insn *insn = qemu_plugin_tb_get_insn(tb, i);
        const uint16_t *halves = qemu_plugin_insn_data(insn);
        /* QEMU 7.2 misreports Thumb sizes at a page's end. */
        block->end = qemu_plugin_insn_vaddr(insn) + (thumb ? thumb_size(halves) : qemu_plugin_insn_size(insn));
        block->cycles += table_cycles(table, halves, &after_load);
    }
    qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, 0, block);
}

int qemu_plugin_install(uint64_t id, const struct info *info, int argc, char **argv) {
    thumb = !strcmp(info->target_name, "arm");
    for (int i = 0; i < argc; i++) {
        if (!strcmp(argv[i], "table=m0plus")) table = M0PLUS;
        else if (!strcmp(argv[i], "table=m3")) table = M3;
        else if (!strcmp(argv[i], "table=m4")) table = M4;
        else return fprintf(stderr, "meter: unknown option %s\n", argv[i]), 1;
    }
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    return 0;
}
