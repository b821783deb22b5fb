#include "agents/jit/tail.h"

#include <unistd.h>

#define BLOCK_SIZE ((uint64_t)1 << 20)

void pt_jit_tail_init(struct pt_jit_tail *tail, int fd, uint64_t offset)
{
    *tail = (struct pt_jit_tail){fd, offset, g_byte_array_new()};
}

void pt_jit_tail_deinit(struct pt_jit_tail *tail)
{
    close(tail->fd);
    g_byte_array_unref(tail->pending);
}

void pt_jit_tail_read(struct pt_jit_tail *tail, uint64_t end, pt_jit_take_fn *take, void *user)
{
    GByteArray *pending = tail->pending;

    while (tail->offset < end) {
        guint before = pending->len;
        size_t wanted = MIN(end - tail->offset, BLOCK_SIZE);

        g_byte_array_set_size(pending, before + wanted);
        ssize_t got = pread(tail->fd, pending->data + before, wanted, (off_t)tail->offset);
        g_byte_array_set_size(pending, before + MAX(got, 0));
        if (got <= 0)
            break;
        tail->offset += got;
        g_byte_array_remove_range(pending, 0, take(user, pending->data, pending->len));
    }
    if (!pending->len)
        g_free(g_byte_array_steal(pending, NULL));
}
