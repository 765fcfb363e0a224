/* Calls `net`, which is fed, has a fast area and takes steps, as firmware would. `plain` is the same model with none of
 * those. */
#include <assert.h>
#include <string.h>

#include "net.h"
#include "plain.h"

#ifdef NET_INPUT0_OFFSET
#error "a fed input has no place in the arena"
#endif

static _Alignas(NET_ARENA_ALIGN) char arena[NET_ARENA_SIZE], state[NET_STATE_SIZE], fast[NET_FAST_SIZE];
static _Alignas(PLAIN_ARENA_ALIGN) char plain_arena[PLAIN_ARENA_SIZE];

struct camera {
    int8_t frame[NET_INPUT0_ROWS][NET_INPUT0_ROW_BYTES];
    int32_t next_row, failing_row, calls_after_failure;
};

int net_read_input0(void *user, void *rows, int32_t first, int32_t count) {
    struct camera *camera = user;
    assert(first == camera->next_row && count > 0 && first + count <= NET_INPUT0_ROWS);
    camera->calls_after_failure += first > camera->failing_row;
    camera->next_row += count;
    memcpy(rows, camera->frame[first], (size_t)count * NET_INPUT0_ROW_BYTES);
    /* This result must not pass for a run that is still busy. */
    return camera->next_row > camera->failing_row ? NET_BUSY : 0;
}

static struct camera camera;
static const struct tinsmith_memory memory = {.arena = arena, .state = state, .fast = fast, .user = &camera};

static void start(int32_t failing_row) {
    memset(arena, 0x5A, sizeof arena);
    camera.next_row = 0;
    camera.failing_row = failing_row;
}

static void assert_right(void) { assert(memcmp(net_output0(arena), plain_output0(plain_arena), NET_OUTPUT0_BYTES) == 0); }

int main(void) {
    for (size_t i = 0; i < sizeof camera.frame; i++) ((int8_t *)camera.frame)[i] = (int8_t)(i * i / 7);
    memcpy(plain_input0(plain_arena), camera.frame, sizeof camera.frame);
    assert(plain_descriptor.run_in(&(struct tinsmith_memory){.arena = plain_arena}) == PLAIN_OK);
    assert(net_descriptor.step == net_step && net_descriptor.run == NULL && net_descriptor.fast_size == NET_FAST_SIZE);

    memset(state, 0x5A, sizeof state);
    net_reset(state);
    int steps = 1, status;
    start(NET_INPUT0_ROWS);
    while ((status = net_step(&memory)) == NET_BUSY) steps++;
    assert(status == NET_OK && steps > 10);
    assert_right();

    start(NET_INPUT0_ROWS / 2);
    assert(net_run_in(&memory) == NET_EXTERNAL_FAILED && camera.calls_after_failure == 0);

    start(NET_INPUT0_ROWS);
    for (int i = 0; i < steps / 2; i++) assert(net_step(&memory) == NET_BUSY);
    net_reset(state);
    start(NET_INPUT0_ROWS);
    assert(net_run_in(&memory) == NET_OK);
    assert_right();
    return 0;
}
