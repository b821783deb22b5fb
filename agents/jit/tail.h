/* Follows a file as it grows. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct pt_jit_tail {
    int fd;
    uint64_t offset;     /* of the first byte that has not been read */
    GByteArray *pending; /* read, and not yet taken */
};

/* Returns how many of the bytes it took. The rest come again, with more behind them. */
typedef size_t pt_jit_take_fn(void *user, const uint8_t *bytes, size_t size);

/* Takes @fd. */
void pt_jit_tail_init(struct pt_jit_tail *tail, int fd, uint64_t offset);
void pt_jit_tail_deinit(struct pt_jit_tail *tail);

/* Reads up to the offset @end, which must not lie past PT_JIT_MAX_FILE_SIZE. */
void pt_jit_tail_read(struct pt_jit_tail *tail, uint64_t end, pt_jit_take_fn *take, void *user);

#define PT_JIT_MAX_FILE_SIZE (UINT64_C(2) << 30)
