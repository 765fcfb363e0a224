# `make run` compiles two models into images, links a firmware that has no model's library, and runs it on QEMU.

TINSMITH ?= tinsmith
IMAGES = build/image/two_shapes.tin build/image/three_shapes.tin

CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -O2 -ffreestanding -Wall -Wextra -Werror -Ibuild/image -I../common
LDFLAGS = -nostdlib -T../common/link.ld -Wl,--gc-sections,--fatal-warnings
SOURCES = main.c camera.c files.S ../common/board.c ../../boards/shared/bare-metal/string.c

build/firmware.elf: $(SOURCES) camera.h ../common/board.h ../common/link.ld $(IMAGES)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SOURCES) -lgcc -o $@

build/image/%.tin: %.tflite Makefile
	"$(TINSMITH)" build $< --target cortex-m4f --optimize ram --feed 0 --max-step 20000 --package image -o build

# With -icount, the board's time follows the instructions that run, and not this computer's clock.
run: build/firmware.elf
	qemu-system-arm -machine mps2-an386 -nographic -semihosting -icount shift=6,sleep=off -kernel $<

clean:
	rm -rf build

.PHONY: run clean
