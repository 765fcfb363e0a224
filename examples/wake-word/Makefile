# `make run` compiles both models of tinsmith.toml, links a firmware with them, and plays it speech.wav on QEMU.

TINSMITH ?= tinsmith
OUT = build/cortex-m4f

CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -Os -ffreestanding -Wall -Wextra -Werror -I$(OUT) -I../common -Wa,-I$(OUT)
LDFLAGS = -nostdlib -T../common/link.ld -Wl,--gc-sections,--fatal-warnings
SOURCES = main.c files.S ../common/board.c ../../boards/shared/bare-metal/string.c

build/firmware.elf: $(SOURCES) ../common/board.h ../common/link.ld speech.wav $(OUT)/tinsmith_models.h
	$(CC) $(CFLAGS) $(LDFLAGS) $(SOURCES) -L$(OUT) -lfront_end -ldetector -lgcc -o $@

$(OUT)/tinsmith_models.h: tinsmith.toml front_end.onnx detector.tflite
	"$(TINSMITH)" build
	touch $@

run: build/firmware.elf
	qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel $<

clean:
	rm -rf build

.PHONY: run clean
