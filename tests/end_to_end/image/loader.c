/* Stands in for a bundle's header. Its input is a picture and then an image, which it runs if it opens. */

#define NET_ARENA_SIZE (64 + 16384)
#define NET_ARENA_ALIGN 64
#define NET_STATE_SIZE 0
#define NET_FAST_SIZE 0
#define NET_STACK_SIZE 2048
#define NET_INPUT0_OFFSET 0
#define NET_INPUT0_BYTES NET_ARENA_SIZE
/* The status of tinsmith_open, and then the scores. */
#define NET_OUTPUT0_OFFSET 0
#define NET_OUTPUT0_BYTES 11

static inline void net_reset(void *state) { (void)state; }

static inline int net_run(void *arena, void *state) {
    static _Alignas(TINSMITH_IMAGE_ALIGN) uint8_t own_arena[4096];
    static struct tinsmith_memory memory = {.arena = own_arena};
    struct tinsmith_model model;
    uint8_t *bytes = arena;
    int status = tinsmith_open(bytes + 64, NET_ARENA_SIZE - 64, &model);
    if (status == TINSMITH_OPENED) {
        __builtin_memcpy(own_arena + tinsmith_input(&model, 0).offset, bytes, 64);
        model.reset(state);
        if (model.arena_size > sizeof own_arena || model.run_in(&memory) != 0) return 1;
        __builtin_memcpy(bytes + 1, own_arena + tinsmith_output(&model, 0).offset, 10);
    }
    bytes[0] = (uint8_t)status;
    return 0;
}
