/* A QEMU plugin that counts a library's loads and stores in two ranges of addresses, and writes the counts to a file.
 * Its arguments are the file, then the start and the size of each range. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "qemu.h"

enum { READS_AND_WRITES = 3 };

const char *qemu_plugin_insn_symbol(const struct insn *);
void qemu_plugin_register_vcpu_mem_cb(struct insn *, void (*)(unsigned, uint32_t, uint64_t, void *), int flags,
                                      int directions, void *data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t id, void *data), void *data);

int qemu_plugin_version = 1;

static struct range {
    uint64_t start, size, count;
} ranges[2];
static FILE *file;

static void on_access(unsigned cpu, uint32_t info, uint64_t address, void *data) {
    (void)cpu, (void)info, (void)data;
    for (int i = 0; i < 2; i++) ranges[i].count += address - ranges[i].start < ranges[i].size;
}

static void on_translate(uint64_t id, struct tb *block) {
    (void)id;
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        struct insn *each = qemu_plugin_tb_get_insn(block, i);
        const char *symbol = qemu_plugin_insn_symbol(each);
        if (symbol != NULL && strncmp(symbol, "model_", 6) == 0) {
            qemu_plugin_register_vcpu_mem_cb(each, on_access, CALLBACK_READS_NO_REGISTERS, READS_AND_WRITES, NULL);
        }
    }
}

static void on_end(uint64_t id, void *data) {
    (void)id, (void)data;
    fprintf(file, "%" PRIu64 " %" PRIu64, ranges[0].count, ranges[1].count);
    fclose(file);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    (void)info;
    if (argc != 5) return 1;
    uint64_t *numbers[] = {&ranges[0].start, &ranges[0].size, &ranges[1].start, &ranges[1].size};
    for (int i = 0; i < 4; i++) *numbers[i] = strtoull(strchr(argv[i + 1], '=') + 1, NULL, 16);
    file = fopen(strchr(argv[0], '=') + 1, "w");
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    qemu_plugin_register_atexit_cb(id, on_end, NULL);
    return file == NULL;
}
