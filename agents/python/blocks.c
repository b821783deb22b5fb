#include "agents/python/blocks.h"

#include <glib.h>

#include "agents/lib/block_maps.h"
#include "agents/lib/raw_stack.h"
#include "agents/python/block_record.h"
#include "agents/python/blocks.skel.h"
#include "src/base/clock.h"
#include "src/bpf/loader.h"

#define PURPOSE "Python stacks at blocking"
#define WRITING_TIME (5 * PT_MILLISECOND)
#define MOST_PER_READ 16384 /* libbpf would read on for as long as records come */

struct pt_python_blocks {
    struct blocks_bpf *program;
    struct ring_buffer *ring;
    struct pt_agent_outbox *outbox;
    uint64_t horizon;
    uint32_t taken; /* in the latest read */
};

static int take_record(void *self, void *record, size_t size)
{
    struct pt_python_blocks *blocks = self;
    uint32_t stack_size = size - sizeof(struct pt_python_block);
    const struct pt_python_block *block = (const void *)((const char *)record + stack_size);

    if (block->time > blocks->horizon)
        blocks->outbox->post(blocks->outbox,
                             &(struct pt_agent_message){block->time - 1, block->pid, block->tid,
                                                        record, .size = stack_size});
    return ++blocks->taken < MOST_PER_READ ? 0 : -EAGAIN;
}

uint64_t pt_python_blocks_drain(struct pt_python_blocks *blocks, struct pt_agent_outbox *outbox)
{
    uint64_t now = pt_now();

    blocks->outbox = outbox;
    blocks->taken = 0;
    ring_buffer__consume(blocks->ring);
    return blocks->horizon = MAX(blocks->horizon, now - WRITING_TIME);
}

static struct pt_error *load(struct pt_python_blocks *blocks, int vms_fd)
{
    struct pt_error *error = PT_BPF_OPEN(blocks, blocks->program, PURPOSE);
    struct blocks_bpf *program = blocks->program;

    if (error)
        return error;
    if (bpf_map__reuse_fd(program->maps.vms, vms_fd) || !pt_share_block_maps(program->obj))
        return pt_bpf_explain(errno, PURPOSE);
    error = PT_BPF_LOAD(blocks, program, PURPOSE);
    if (error)
        return error;
    blocks->horizon = pt_now();
    blocks->ring = ring_buffer__new(bpf_map__fd(program->maps.records), take_record, blocks, NULL);
    return !blocks->ring || blocks_bpf__attach(program) ? pt_bpf_explain(errno, PURPOSE) : NULL;
}

struct pt_python_blocks *pt_python_blocks_create(struct pt_agent_host *host, int vms_fd)
{
    struct pt_python_blocks *blocks = g_new0(struct pt_python_blocks, 1);
    g_autoptr(pt_error) error = load(blocks, vms_fd);

    if (!error)
        return blocks;

    g_autofree char *text = g_strconcat("short waits have no Python frames: ", error->cause, NULL);
    host->note(host, false, text, error->remedy);
    pt_python_blocks_destroy(blocks);
    return NULL;
}

void pt_python_blocks_destroy(struct pt_python_blocks *blocks)
{
    ring_buffer__free(blocks->ring);
    blocks_bpf__destroy(blocks->program);
    g_free(blocks);
}
