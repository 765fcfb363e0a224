/* Opens digits.tin on this computer, whole and damaged. The status is 1 if a check fails. */
#define _POSIX_C_SOURCE 200112L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Nothing runs, so this computer may claim to be any core. */
static unsigned long long claimed = ~0ull;
static unsigned blocks;
#define TINSMITH_CORE_ALSO_HAS claimed
#define TINSMITH_WHILE_CHECKING blocks++
#include "image/tinsmith_image.h"

#include "digits.h"
#include "fed.h"

#define CHECK(condition) if (!(condition)) exit((fprintf(stderr, "line %d\n", __LINE__), 1))

static uint8_t file[1 << 16];

/* The sanitizer catches a read past the copy's end. A refusal must leave the model alone. */
static int status_of(size_t size) {
    static const uint8_t zeros[sizeof(struct tinsmith_model)] = {0};
    struct tinsmith_model model;
    void *copy;
    CHECK(posix_memalign(&copy, TINSMITH_IMAGE_ALIGN, size) == 0);
    memset(&model, 0, sizeof model);
    int status = tinsmith_open(memcpy(copy, file, size), size, &model);
    CHECK(status == TINSMITH_OPENED || memcmp(&model, zeros, sizeof model) == 0);
    free(copy);
    return status;
}

static void check_description(const struct tinsmith_model *model) {
    static const uint32_t shape[] = DIGITS_INPUT0_SHAPE;
    struct tinsmith_tensor input = tinsmith_input(model, 0), output = tinsmith_output(model, 0);
    CHECK(strcmp(model->name, "digits") == 0 && strcmp(model->target, DIGITS_TARGET) == 0);
    CHECK(model->arena_size == DIGITS_ARENA_SIZE && model->arena_align == DIGITS_ARENA_ALIGN);
    CHECK(model->state_size == 0 && model->fast_size == 0 && model->max_step == 0 && !model->step);
    CHECK(model->input_count == 1 && model->output_count == 1);
    CHECK(strcmp(input.name, DIGITS_INPUT0_NAME) == 0 && input.type == TINSMITH_TYPE_INT8);
    CHECK(input.rank == DIGITS_INPUT0_RANK && memcmp(input.shape, shape, sizeof shape) == 0);
    CHECK(input.offset == DIGITS_INPUT0_OFFSET && input.bytes == DIGITS_INPUT0_BYTES && input.scale_axis == -1);
    CHECK(input.scales[0] == DIGITS_INPUT0_SCALE && input.zero_point == DIGITS_INPUT0_ZERO_POINT);
    CHECK(output.offset == DIGITS_OUTPUT0_OFFSET && output.bytes == DIGITS_OUTPUT0_BYTES);
    CHECK(tinsmith_input(model, 1).bytes == 0 && tinsmith_output(model, UINT32_MAX).name == NULL);
}

static size_t load(const char *path) {
    FILE *stream = fopen(path, "rb");
    size_t size = fread(file, 1, sizeof file, stream);
    fclose(stream);
    return size;
}

int main(void) {
    struct tinsmith_model model;
    void *slot;
    CHECK(posix_memalign(&slot, TINSMITH_IMAGE_ALIGN, sizeof file) == 0);

    size_t size = load("image/fed.tin");
    CHECK(status_of(size) == TINSMITH_NEEDS_FEED && tinsmith_open_fed(memcpy(slot, file, size), size, &model) == 0);
    CHECK(tinsmith_input(&model, 0).offset == TINSMITH_FED && model.fast_size == FED_FAST_SIZE);
    CHECK(model.step && model.max_step == FED_MAX_STEP && model.state_size == FED_STATE_SIZE && TINSMITH_BUSY == FED_BUSY);

    size = load("image/digits.tin");
    blocks = 0;
    CHECK(tinsmith_open(memcpy(slot, file, sizeof file), sizeof file, &model) == 0 && model.image_size == size);
    CHECK(blocks == size / 64);
    check_description(&model);
    CHECK(tinsmith_open(memcpy((char *)slot + 32, file, size), size, &model) == TINSMITH_MISALIGNED);
    CHECK(tinsmith_open(memset(slot, 0xFF, size), size, &model) == TINSMITH_NOT_AN_IMAGE);
    CHECK(tinsmith_open(NULL, size, &model) == TINSMITH_NOT_AN_IMAGE);
    free(slot);

    for (size_t at = 0; at < size; at++) {
        CHECK(status_of(at) == TINSMITH_CUT_SHORT);
        file[at] ^= (uint8_t)(1 << at % 8);
        int status = status_of(size);
        file[at] ^= (uint8_t)(1 << at % 8);
        if (at < 12) {
            CHECK(status == TINSMITH_NOT_AN_IMAGE);
        } else if (at < 16) {
            CHECK(status == TINSMITH_NEWER_FORMAT);
        } else {
            CHECK(status == TINSMITH_DAMAGED || (at / 4 == 12 && status == TINSMITH_CUT_SHORT));
        }
    }
    CHECK(status_of(size) == TINSMITH_OPENED);
    claimed = 0;
    CHECK(status_of(size) == TINSMITH_OTHER_CORE);
    return 0;
}
