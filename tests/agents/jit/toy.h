/* A toy JIT compiler: it copies a few ready-made functions into executable memory, and announces
 * them in every way that there is. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct snippet {
    const void *bytes;
    unsigned size;
};

extern const struct snippet spinner; /* counts its argument down, and makes no frame */
extern const struct snippet relay;   /* calls its second argument with its first */
/* The same, but only its unwind data tells how it returns. */
extern const struct snippet obscure_relay;
extern const struct snippet obscure_relay_eh_frame;

/* Copies @snippet to one of a few fixed places. */
char *place(int slot, struct snippet snippet);

/* Spends that much CPU time in calls of @code, which gets @callee as its second argument. */
void run(const void *code, const void *callee, double milliseconds);

enum dump_manner {
    DUMP_PROMPT,
    DUMP_AT_EXIT,
    DUMP_IN_TICKS
};

void dump_open(enum dump_manner manner);
void dump_load(const char *name, const char *code, unsigned size);
void dump_move(const char *from, const char *to, unsigned size);
void dump_line(const char *code, unsigned bias, const char *file, unsigned line);
void dump_unwinding(struct snippet eh_frame);
void dump_bytes(const void *bytes, size_t size);
