#ifndef BOARD_H
#define BOARD_H

void board_print(const char *text);
void board_print_number(int number);

/* A program that enables SysTick's interrupt defines its handler. */
void board_on_tick(void);

#endif
