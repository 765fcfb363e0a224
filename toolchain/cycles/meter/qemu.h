/* The part of QEMU's plugin interface that the meter uses. Distributions seldom package QEMU's own header.
 * These functions are the same in versions 1 and 2, and in each later version that still accepts a plugin for 2. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

struct tb;
struct insn;

enum { CALLBACK_READS_NO_REGISTERS };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t id, struct tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct tb *, void (*)(unsigned cpu, void *data), int flags, void *data);
size_t qemu_plugin_tb_n_insns(const struct tb *);
struct insn *qemu_plugin_tb_get_insn(const struct tb *, size_t index);
size_t qemu_plugin_insn_size(const struct insn *);
uint64_t qemu_plugin_insn_vaddr(const struct insn *);

/* The plugin defines these two. */
extern int qemu_plugin_version;
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

#pragma GCC visibility pop
