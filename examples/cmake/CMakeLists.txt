# cmake -B build --toolchain cortex-m4f.cmake && cmake --build build --target run

cmake_minimum_required(VERSION 3.21)
project(firmware C)

find_program(TINSMITH tinsmith REQUIRED)
set(bundle "${CMAKE_CURRENT_BINARY_DIR}/model")
set(compile_model "${TINSMITH}" build "${CMAKE_CURRENT_SOURCE_DIR}/../digits/digits.tflite"
  --target cortex-m4f --name digits -o "${bundle}")

# Once now, so that there is a digits.cmake to include, and again whenever a file that the depfile names changes.
execute_process(COMMAND ${compile_model} COMMAND_ERROR_IS_FATAL ANY)
add_custom_command(OUTPUT "${bundle}/libdigits.a" "${bundle}/digits.h"
  COMMAND ${compile_model} DEPFILE "${bundle}/digits.d" VERBATIM)
include("${bundle}/digits.cmake")

# string.c stands in for a C library, of which the model needs only memcpy, memmove and memset.
add_executable(firmware.elf ../common/main.c ../common/board.c ../../boards/shared/bare-metal/string.c
  "${bundle}/digits.h")
target_compile_options(firmware.elf PRIVATE -Os -ffreestanding -Wall -Wextra -Werror)
target_link_options(firmware.elf PRIVATE -nostdlib "-T${CMAKE_CURRENT_SOURCE_DIR}/../common/link.ld"
  LINKER:--gc-sections,--fatal-warnings)
target_link_libraries(firmware.elf PRIVATE tinsmith::digits gcc)

add_custom_target(run USES_TERMINAL VERBATIM
  COMMAND qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel $<TARGET_FILE:firmware.elf>)
