/* These types are the same in every bundle, so that one driver can run any. */
#ifndef TINSMITH_DESCRIPTOR_FORMAT
#define TINSMITH_DESCRIPTOR_FORMAT 2

/* Element types. */
enum {
@TYPES@
};

struct tinsmith_tensor {
    const char *name;
    const uint32_t *shape; /* NULL for a scalar */
    const float *scales;   /* NULL unless it is quantized */
    uint32_t type;
    uint32_t rank;
    uint32_t bytes;
    uint32_t offset;    /* into the arena, for an output or an input that is not fed; otherwise 0 */
    int32_t scale_axis; /* there is a scale for each index of this axis, or just one if it is -1 */
    int32_t zero_point;
};

struct tinsmith_layer {
    const char *name; /* the model's node */
    const char *kernel;
    const struct tinsmith_tensor *inputs;
    const struct tinsmith_tensor *outputs;
    uint32_t input_count;
    uint32_t output_count;
};

/* A part of a tensor: `size` bytes, from its byte `start` on, are at `data`. */
struct tinsmith_span {
    const void *data;
    uint32_t start;
    uint32_t size;
};

struct tinsmith_descriptor {
    uint32_t format;
    const char *name;
    void (*reset)(void *state);
    int (*run)(void *arena, void *state);                           /* NULL if it needs weights or a fast area */
    int (*run_with)(void *arena, void *state, const void *weights); /* NULL unless it needs only weights */
    const struct tinsmith_tensor *inputs;
    const struct tinsmith_tensor *outputs;
    const struct tinsmith_layer *layers; /* NULL unless it is instrumented */
    uint32_t input_count;
    uint32_t output_count;
    uint32_t layer_count;
    uint32_t arena_size;
    uint32_t arena_align;
    uint32_t state_size;
    uint32_t stack_size;
    uint32_t weights_size; /* of the file, if they are external */
    /* Format 1 ends here. */
    int (*run_in)(const struct tinsmith_memory *memory);
    int (*step)(const struct tinsmith_memory *memory); /* NULL unless its steps are bounded */
    uint32_t fast_size;
};
#endif
