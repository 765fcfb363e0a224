# `make run` compiles the model, links a firmware with it, and runs that on QEMU.

TINSMITH ?= tinsmith
MODEL = ../digits/digits.tflite

CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -Os -ffreestanding -Wall -Wextra -Werror -Ibuild
LDFLAGS = -nostdlib -T../common/link.ld -Wl,--gc-sections,--fatal-warnings
# string.c stands in for a C library, of which the model needs only memcpy, memmove and memset.
SOURCES = ../common/main.c ../common/board.c ../../boards/shared/bare-metal/string.c

build/firmware.elf: $(SOURCES) ../common/board.h ../common/link.ld build/digits.h build/libdigits.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(SOURCES) build/libdigits.a -lgcc -o $@

# The depfile adds what the library was made from: the model, and the target's file if you give one.
build/libdigits.a build/digits.h &: Makefile
	"$(TINSMITH)" build $(MODEL) --target cortex-m4f --name digits -o build
-include build/digits.d

run: build/firmware.elf
	qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel $<

clean:
	rm -rf build

.PHONY: run clean
