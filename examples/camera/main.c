/* Names the shapes that a camera sees, never misses a control loop's deadline, and takes a new model as it runs. */
#include "board.h"
#include "camera.h"

static void control(void);

/* Checking an image takes longer than the deadline. */
#define TINSMITH_WHILE_CHECKING control()
#include "tinsmith_image.h"

/* What this firmware has room for. Any image within these can replace the first. */
enum { ARENA_SIZE = 4096, STATE_SIZE = 256, STACK_SIZE = 1024, SLOT_SIZE = 32 * 1024, MAX_STEP = 20000 };
enum { DEADLINE_MICROSECONDS = 1500, PACKET_SIZE = 256, PICTURES = 12 };

static const char *const names[SHAPE_COUNT] = {"disc", "square", "cross"};

extern const uint8_t factory_image[], factory_image_end[], update[], update_end[];

static _Alignas(TINSMITH_IMAGE_ALIGN) uint8_t arena[ARENA_SIZE], state[STATE_SIZE], slot[SLOT_SIZE];
static struct tinsmith_model model;
static uint32_t last_control, longest_gap, received;

/* Stands in for work that must be done on time, such as driving a motor. */
static void control(void) {
    uint32_t now = camera_microseconds();
    if (now - last_control > longest_gap) longest_gap = now - last_control;
    last_control = now;
}

/* The model calls this for rows as it needs them, so the picture never exists whole. */
static int read_rows(void *user, int32_t input, void *rows, int32_t first, int32_t count) {
    (void)user, (void)input;
    uint8_t *pixels = rows;
    for (int row = first; row < first + count; row++) {
        /* The bound on a step leaves out this function, so a wait here must keep the deadline itself. */
        while (!camera_has_row(row)) control();
        if (!camera_read_row(row, pixels)) return 1;
        for (int x = 0; x < CAMERA_SIDE; x++) *pixels++ ^= 0x80; /* from uint8 to int8 */
    }
    return 0;
}

static bool suits_this_firmware(const struct tinsmith_model *candidate) {
    struct tinsmith_tensor input = tinsmith_input(candidate, 0), output = tinsmith_output(candidate, 0);
    return candidate->arena_size <= ARENA_SIZE && candidate->state_size <= STATE_SIZE && candidate->fast_size == 0 &&
           candidate->stack_size <= STACK_SIZE && candidate->step && candidate->max_step <= MAX_STEP &&
           candidate->input_count == 1 && input.offset == TINSMITH_FED && input.type == TINSMITH_TYPE_INT8 &&
           input.rank == 4 && input.shape[1] == CAMERA_SIDE && input.bytes == CAMERA_SIDE * CAMERA_SIDE &&
           output.type == TINSMITH_TYPE_INT8 && output.bytes >= 1 && output.bytes <= SHAPE_COUNT;
}

/* Makes an image the model, unless it is refused. No run may be in progress. */
static bool install(const uint8_t *image, size_t bytes) {
    struct tinsmith_model candidate;
    /* A product would check a signature here, since an image is code. */
    int status = tinsmith_open_fed(image, bytes, &candidate);
    if (status != TINSMITH_OPENED || !suits_this_firmware(&candidate)) {
        board_print(status == TINSMITH_DAMAGED ? "refused a damaged image\n" : "refused an unsuitable image\n");
        return false;
    }
    /* The image was written as data, and is about to run. This core has no caches to maintain as well. */
    __asm__ volatile("dsb; isb" ::: "memory");
    model = candidate;
    model.reset(state);
    board_print("installed ");
    board_print(model.name);
    board_print("\n");
    return true;
}

static bool has_whole_update(void) { return update + received == update_end || received == SLOT_SIZE; }

/* Stands in for a radio, which corrupts one byte of the first download. */
static void receive_packet(void) {
    static int bytes_ever;
    for (int i = 0; i < PACKET_SIZE && !has_whole_update(); i++, received++) {
        slot[received] = update[received] ^ (++bytes_ever == 1000);
    }
}

/* Returns the shape that the model sees, or -1 if the run fails. */
static int classify(bool downloads) {
    struct tinsmith_feed feed = {.read = read_rows};
    const struct tinsmith_memory memory = {.arena = arena, .state = state, .user = &feed};
    int status;
    do {
        status = model.step(&memory);
        control();
        if (downloads) receive_packet();
        control();
    } while (status == TINSMITH_BUSY);
    if (status != 0) return -1;

    struct tinsmith_tensor output = tinsmith_output(&model, 0);
    const int8_t *scores = (const int8_t *)arena + output.offset;
    int best = 0;
    for (int shape = 1; shape < (int)output.bytes; shape++) {
        if (scores[shape] > scores[best]) best = shape;
    }
    return best;
}

int main(void) {
    camera_power_on();
    last_control = camera_microseconds();
    if (!install(factory_image, (size_t)(factory_image_end - factory_image))) return 1;

    for (int picture = 0; picture < PICTURES; picture++) {
        enum shape shown = picture % SHAPE_COUNT;
        camera_capture(shown);
        /* The slot must not change while the model runs from it. */
        bool downloads = picture >= SHAPE_COUNT && model.image != slot;
        int seen = classify(downloads);
        if (seen < 0) return 1;
        const char *const words[] = {"shown a ", names[shown], ", ", model.name, " sees a ", names[seen], "\n"};
        for (size_t i = 0; i < sizeof words / sizeof *words; i++) board_print(words[i]);
        if (downloads && has_whole_update() && !install(slot, received)) received = 0;
    }

    board_print("the longest wait for the control loop was ");
    board_print_number((int)longest_gap);
    board_print(" us\n");
    return longest_gap > DEADLINE_MICROSECONDS;
}
