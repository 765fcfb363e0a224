
static struct tinsmith_model opened_image __attribute__((unused));

static inline int feed_image(void *user, int32_t input, void *rows, int32_t first, int32_t count) {
    (void)user, (void)input, (void)rows, (void)first, (void)count;
    @READERS@
    return 1;
}

/* It is inlined, so that the harness measures the image's stack alone. */
static inline __attribute__((always_inline)) int run_image(struct tinsmith_memory *memory) {
    static struct tinsmith_feed feed = {.read = feed_image};
    int status;
    memory->user = &feed;
    memory->weights = NULL;
    if (!opened_image.step) return opened_image.run_in(memory);
    do status = opened_image.step(memory);
    while (status == TINSMITH_BUSY);
    return status;
}

#define NAME_check_weights(image, size) tinsmith_open_fed(image, size, &opened_image)
#define NAME_reset(state) opened_image.reset(state)
#define NAME_run(its_arena, its_state) run_image(&(struct tinsmith_memory){.arena = its_arena, .state = its_state})
#define NAME_run_in run_image
