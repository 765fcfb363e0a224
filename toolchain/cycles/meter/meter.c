/* A QEMU plugin that records which code the first core runs. It sees only addresses, and knows no instruction set.
 *
 *   trace=FILE              The file to write.
 *   call=ADDRESS            Each call of this function is a window.
 *   after=ADDRESS,until=... A window opens when the first function returns, and closes when the second is entered.
 *   misses=on               Also count the fetches that a small instruction cache would miss.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "qemu.h"
#include "trace.h"

#define NOWHERE UINT64_MAX

/* The cache has 1 KiB, as a typical flash accelerator does. */
enum { CACHE_LINES = 32, LINE_BYTES = 32 };

enum { MAX_NESTED_CALLS = 8 };

/* One of QEMU's translation blocks. */
struct block {
    struct stretch code;
    uint64_t end;
};

int qemu_plugin_version = INTERFACE_VERSION;

static struct {
    uint64_t call, after, until;
    bool counts_misses;
} options = {NOWHERE, NOWHERE, NOWHERE, false};

static struct window {
    bool is_open;
    uint64_t closes_at, misses, blocks_on_other_cores;
    struct stretch before, current;
} window;

/* The address after the last block, which is the return address if that block ended in a call. */
static uint64_t previous_end;

/* The return addresses of the calls of `after` that are in progress. */
static uint64_t returns[MAX_NESTED_CALLS];
static int nested_calls;

/* The lines are kept with the most recently used first. */
static void fetch(uint64_t line) {
    static uint64_t lines[CACHE_LINES];
    int at = 0;
    while (at < CACHE_LINES - 1 && lines[at] != line) at++;
    window.misses += lines[at] != line;
    memmove(lines + 1, lines, at * sizeof *lines);
    lines[0] = line;
}

static void open_window(const struct block *block, uint64_t closes_at) {
    window = (struct window){.is_open = true, .closes_at = closes_at, .current = block->code};
}

static void outside_window(const struct block *block) {
    if (block->code.first == options.call) {
        open_window(block, previous_end);
    } else if (block->code.first == options.after && nested_calls < MAX_NESTED_CALLS) {
        returns[nested_calls++] = previous_end;
    } else if (nested_calls > 0 && block->code.first == returns[nested_calls - 1]) {
        nested_calls--;
        open_window(block, options.until);
    }
}

static void inside_window(const struct block *block) {
    if (block->code.first == window.closes_at) {
        trace_count(window.before, window.current);
        trace_end_window(window.misses, window.blocks_on_other_cores);
        window.is_open = false;
    } else if (window.current.last < block->code.first && block->code.first <= previous_end) {
        /* No jump was taken. The test is a range since QEMU 7.2 overstates a Thumb instruction's size at a page's end. */
        window.current.last = block->code.last;
    } else {
        trace_count(window.before, window.current);
        window.before = window.current;
        window.current = block->code;
    }
}

/* Under -icount one thread runs all the cores, so this needs no lock. */
static void on_block(unsigned cpu, void *data) {
    const struct block *block = data;
    if (cpu != 0) {
        window.blocks_on_other_cores++;
        return;
    }
    if (window.is_open) inside_window(block);
    else outside_window(block);
    previous_end = block->end;
    if (window.is_open && options.counts_misses) {
        for (uint64_t line = block->code.first / LINE_BYTES; line * LINE_BYTES < block->end; line++) fetch(line);
    }
}

static void on_translate(uint64_t id, struct tb *tb) {
    (void)id;
    const struct insn *first = qemu_plugin_tb_get_insn(tb, 0);
    const struct insn *last = qemu_plugin_tb_get_insn(tb, qemu_plugin_tb_n_insns(tb) - 1);
    struct block *block = allocate(sizeof *block);
    block->code = (struct stretch){qemu_plugin_insn_vaddr(first), qemu_plugin_insn_vaddr(last)};
    block->end = block->code.last + qemu_plugin_insn_size(last);
    qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, CALLBACK_READS_NO_REGISTERS, block);
}

/* What follows the key, or null if the argument has another. */
static const char *value_of(const char *argument, const char *key) {
    return strncmp(argument, key, strlen(key)) == 0 ? argument + strlen(key) : NULL;
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    (void)info;
    const char *path = "", *value;
    for (int i = 0; i < argc; i++) {
        if ((value = value_of(argv[i], "trace="))) path = value;
        else if ((value = value_of(argv[i], "call="))) options.call = strtoull(value, NULL, 0);
        else if ((value = value_of(argv[i], "after="))) options.after = strtoull(value, NULL, 0);
        else if ((value = value_of(argv[i], "until="))) options.until = strtoull(value, NULL, 0);
        else if (strcmp(argv[i], "misses=on") == 0) options.counts_misses = true;
        else return fprintf(stderr, "meter: unknown option %s\n", argv[i]), 1;
    }
    if (!trace_open(path)) return perror("meter"), 1;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    return 0;
}
