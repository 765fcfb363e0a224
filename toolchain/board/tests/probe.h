#define PROBE_ARENA_SIZE 16
#define PROBE_ARENA_ALIGN 4
#define PROBE_STATE_SIZE 4
#define PROBE_STACK_SIZE 700
#define PROBE_INPUT0_OFFSET 0
#define PROBE_INPUT0_BYTES 4
#define PROBE_INPUT1_OFFSET 4
#define PROBE_INPUT1_BYTES 4
#define PROBE_OUTPUT0_OFFSET 8
#define PROBE_OUTPUT0_BYTES 4

void probe_reset(void *state);
int probe_run(void *arena, void *state);
