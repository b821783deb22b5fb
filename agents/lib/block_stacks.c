#include "agents/lib/block_stacks.h"

#include <errno.h>
#include <unistd.h>

#ifdef PT_HAVE_BPF
#include <bpf/libbpf.h>
#endif

#include "agents/lib/locks/metrics.h"
#include "src/base/clock.h"

#define WRITING_TIME (5 * PT_MILLISECOND)
#define MOST_PER_READ 16384 /* libbpf would read on for as long as records come */

struct pt_block_stacks {
    pt_block_program_loader *load; /* NULL once it has been tried */
    int link_fd;
    int ring_fd;
    struct ring_buffer *_Atomic ring; /* or NULL */

    /* The listening thread's. */
    struct pt_agent_outbox *outbox;
    uint64_t horizon;
    uint32_t taken; /* in the latest read */
};

struct pt_block_stacks *pt_block_stacks_create(pt_block_program_loader *load)
{
    struct pt_block_stacks *blocks = g_new0(struct pt_block_stacks, 1);

    blocks->load = load;
    blocks->link_fd = blocks->ring_fd = -1;
    return blocks;
}

void pt_block_stacks_destroy(struct pt_block_stacks *blocks)
{
#ifdef PT_HAVE_BPF
    ring_buffer__free(blocks->ring);
#endif
    close(blocks->link_fd);
    close(blocks->ring_fd);
    g_free(blocks);
}

#ifdef PT_HAVE_BPF
static int take_record(void *self, void *record, size_t size)
{
    struct pt_block_stacks *blocks = self;
    uint32_t stack_size = size - sizeof(struct pt_block_origin);
    const struct pt_block_origin *block = (const void *)((const char *)record + stack_size);

    if (block->time > blocks->horizon)
        blocks->outbox->post(blocks->outbox,
                             &(struct pt_agent_message){block->time - 1, block->pid, block->tid,
                                                        record, .size = stack_size});
    return ++blocks->taken < MOST_PER_READ ? 0 : -EAGAIN;
}
#endif

void pt_block_stacks_follow(struct pt_block_stacks *blocks, const struct pt_capture *capture,
                            const struct pt_interpreter *interpreter)
{
    struct pt_agent_host *host = capture->host;

    if (!blocks->load || capture->bpf.vms_fd < 0 || !*host->fact(host, PT_TRACED_FUTEXES_FACT))
        return;

    g_autoptr(pt_error) error =
        blocks->load(capture->bpf.vms_fd, &blocks->link_fd, &blocks->ring_fd);
    blocks->load = NULL;
#ifdef PT_HAVE_BPF
    struct ring_buffer *ring =
        error ? NULL : ring_buffer__new(blocks->ring_fd, take_record, blocks, NULL);
    blocks->ring = ring;
    if (!error && !ring)
        error = pt_bpf_explain(errno, PT_BLOCKS_PURPOSE);
#endif
    if (!error) {
        host->start_listening(host);
        return;
    }

    g_autofree char *text =
        g_strdup_printf("short waits have no %s frames: %s", interpreter->name, error->cause);
    host->note(host, false, text, error->remedy);
}

uint64_t pt_block_stacks_drain(struct pt_block_stacks *blocks, struct pt_agent_outbox *outbox,
                               uint64_t horizon)
{
#ifdef PT_HAVE_BPF
    if (blocks->ring) {
        horizon = MIN(horizon, pt_now() - WRITING_TIME);
        blocks->outbox = outbox;
        blocks->taken = 0;
        ring_buffer__consume(blocks->ring);
    }
#endif
    return blocks->horizon = MAX(blocks->horizon, horizon);
}
