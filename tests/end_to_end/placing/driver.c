/* Runs two bundles through their descriptors alone. The status is the line of the first check that fails. */
#include "digits.h"
#include "floats.h"

#include "data.h"

#define CHECK(condition) if (!(condition)) return __LINE__

static _Alignas(64) uint8_t arena[DIGITS_ARENA_SIZE + FLOATS_ARENA_SIZE];

static bool same(const void *a, const void *b, uint32_t size) {
    while (size != 0 && ((const char *)a)[size - 1] == ((const char *)b)[size - 1]) size--;
    return size == 0;
}

static bool gives(const struct tinsmith_descriptor *model, const void *weights, const void *input, const void *output) {
    __builtin_memcpy(arena + model->inputs[0].offset, input, model->inputs[0].bytes);
    model->reset(0);
    int status = model->run ? model->run(arena, 0) : model->run_with(arena, 0, weights);
    return status == 0 && same(arena + model->outputs[0].offset, output, model->outputs[0].bytes);
}

int main(void) {
    const struct tinsmith_descriptor *model = &digits_descriptor;
    CHECK(gives(model, own, digits_input, digits_expected));
    CHECK(gives(&floats_descriptor, 0, floats_input, floats_expected));

    CHECK(model->format == TINSMITH_DESCRIPTOR_FORMAT && same(model->name, "digits", sizeof "digits"));
    CHECK(model->input_count == 1 && model->output_count == 1 && model->layer_count == 0 && !model->layers);
    CHECK(model->arena_size == DIGITS_ARENA_SIZE && model->arena_align == DIGITS_ARENA_ALIGN);
    CHECK(model->state_size == 0 && model->stack_size == DIGITS_STACK_SIZE);
    CHECK(model->weights_size == sizeof own && DIGITS_WEIGHTS_SIZE == sizeof own);

    static const uint32_t shape[] = DIGITS_INPUT0_SHAPE;
    const struct tinsmith_tensor *input = model->inputs;
    CHECK(same(input->name, DIGITS_INPUT0_NAME, sizeof DIGITS_INPUT0_NAME) && input->type == TINSMITH_TYPE_INT8);
    CHECK(input->rank == DIGITS_INPUT0_RANK && same(input->shape, shape, sizeof shape));
    CHECK(input->scale_axis == -1 && input->scales[0] == DIGITS_INPUT0_SCALE);
    CHECK(input->zero_point == DIGITS_INPUT0_ZERO_POINT);
    CHECK(floats_descriptor.outputs->type == TINSMITH_TYPE_FLOAT32 && !floats_descriptor.outputs->scales);

    const void *const wrong[] = {other, unfinished, shifted + 1, 0};
    for (int i = 0; i < 4; i++) CHECK(digits_run_with(arena, 0, wrong[i]) == DIGITS_WRONG_WEIGHTS);

    CHECK(digits_check_weights(own, sizeof own) == DIGITS_OK && digits_check_weights(own, UINT32_MAX) == DIGITS_OK);
    CHECK(digits_check_weights(own, sizeof own - 1) == DIGITS_WRONG_WEIGHTS);
    for (int i = 0; i < 4; i++) CHECK(digits_check_weights(wrong[i], sizeof own) == DIGITS_WRONG_WEIGHTS);
    static _Alignas(64) uint8_t damaged[sizeof own];
    __builtin_memcpy(damaged, own, sizeof own);
    for (uint32_t i = 0; i < sizeof own; i += i < 40 || i > sizeof own - 80 ? 1 : 37) {
        damaged[i] ^= 1 << i % 8;
        CHECK(digits_check_weights(damaged, sizeof damaged) == DIGITS_WRONG_WEIGHTS);
        damaged[i] = own[i];
    }
    return 0;
}
