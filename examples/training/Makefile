# `make run` compiles a training step, links a firmware with it, and trains on QEMU. export.py makes step.mlir.

TINSMITH ?= tinsmith

CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -Os -ffreestanding -Wall -Wextra -Werror -Ibuild -I../common
LDFLAGS = -nostdlib -T../common/link.ld -Wl,--gc-sections,--fatal-warnings
SOURCES = main.c ../common/board.c ../../boards/shared/bare-metal/string.c

build/firmware.elf: $(SOURCES) ../common/board.h ../common/link.ld build/step.h build/libstep.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(SOURCES) build/libstep.a -lgcc -o $@

# The first three outputs become the first three inputs of the next run.
build/libstep.a build/step.h &: step.mlir Makefile
	"$(TINSMITH)" build step.mlir --target cortex-m4f --carry 0=0 --carry 1=1 --carry 2=2 -o build

run: build/firmware.elf
	qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel $<

clean:
	rm -rf build

.PHONY: run clean
