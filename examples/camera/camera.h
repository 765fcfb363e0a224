/* A simulated camera, whose interrupt delivers a row of a grey picture each millisecond. */
#ifndef CAMERA_H
#define CAMERA_H

#include <stdbool.h>
#include <stdint.h>

enum { CAMERA_SIDE = 48 };
enum shape { DISC, SQUARE, CROSS, SHAPE_COUNT };

void camera_power_on(void);

/* Starts a picture of this shape. Its rows then arrive whether or not they are read. */
void camera_capture(enum shape shape);

bool camera_has_row(int row);

/* Copies a row that has arrived. Only the latest few are kept, so it returns false if it is called too late. */
bool camera_read_row(int row, uint8_t *pixels);

/* The time since camera_power_on. */
uint32_t camera_microseconds(void);

#endif
