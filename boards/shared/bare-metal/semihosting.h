/* The numbers of Arm's semihosting protocol that runtime.c uses. */
#ifndef SEMIHOSTING_H
#define SEMIHOSTING_H

enum operation { OPEN = 0x01, WRITE_TEXT = 0x04, WRITE = 0x05, READ = 0x06, EXIT_EXTENDED = 0x20 };
enum mode { READ_BINARY = 1, WRITE_BINARY = 5 };

#endif
