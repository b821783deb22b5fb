/* Lets a program say where it is: a line of "LABEL ADDRESS LINE" for each mark that it passes. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

void mark_address(const char *label, const void *address, int line);
void mark_caller(const char *label, int line);
int await_end(void);

#ifdef __cplusplus
}
#endif

/* The empty statement keeps the call from becoming a jump. */
#define MARK(label)                                                                                \
    do {                                                                                           \
        mark_caller(label, __LINE__);                                                              \
        __asm__ volatile("");                                                                      \
    } while (0)

#define APART __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))
