/* With privileges, gets an interpreter's stack for each block whose native stack is taken. */
#pragma once

#include "agents/lib/block_maps.h"
#include "agents/lib/capture.h"

/* Loads and attaches a program that includes block_stacks.bpf.h. It lasts as long as *link_fd. */
typedef struct pt_error *pt_block_program_loader(int vms_fd, int *link_fd, int *ring_fd);

struct pt_block_stacks *pt_block_stacks_create(pt_block_program_loader *load);
void pt_block_stacks_destroy(struct pt_block_stacks *blocks);

/* Call it whenever a VM has become readable. It starts listening, if BPF can serve. */
void pt_block_stacks_follow(struct pt_block_stacks *blocks, const struct pt_capture *capture,
                            const struct pt_interpreter *interpreter);

/* Within listen(): posts the stacks for pt_capture_take(). Gives what listen() is to return, where
 * it would otherwise return @horizon. */
uint64_t pt_block_stacks_drain(struct pt_block_stacks *blocks, struct pt_agent_outbox *outbox,
                               uint64_t horizon);

#define PT_BLOCKS_PURPOSE "interpreted stacks at blocking"

/* Defines load_block_program() for the skeleton NAME.skel.h. */
#ifdef PT_HAVE_BPF
#define PT_DEFINE_LOAD_BLOCK_PROGRAM(name)                                                         \
    static struct pt_error *load_block_program(int vms_fd, int *link_fd, int *ring_fd)             \
    {                                                                                              \
        struct name##_bpf *bpf = NULL;                                                             \
        struct pt_error *error = PT_BPF_OPEN(name, bpf, PT_BLOCKS_PURPOSE);                        \
        if (!error)                                                                                \
            error = bpf_map__reuse_fd(bpf->maps.vms, vms_fd) || !pt_share_block_maps(bpf->obj)     \
                        ? pt_bpf_explain(errno, PT_BLOCKS_PURPOSE)                                 \
                        : PT_BPF_LOAD(name, bpf, PT_BLOCKS_PURPOSE);                               \
        if (!error && name##_bpf__attach(bpf))                                                     \
            error = pt_bpf_explain(errno, PT_BLOCKS_PURPOSE);                                      \
        if (!error) {                                                                              \
            *link_fd = fcntl(bpf_link__fd(bpf->links.at_switch), F_DUPFD_CLOEXEC, 0);              \
            *ring_fd = fcntl(bpf_map__fd(bpf->maps.records), F_DUPFD_CLOEXEC, 0);                  \
        }                                                                                          \
        name##_bpf__destroy(bpf);                                                                  \
        return error;                                                                              \
    }
#else
#define PT_DEFINE_LOAD_BLOCK_PROGRAM(name)                                                         \
    static struct pt_error *load_block_program(int vms_fd, int *link_fd, int *ring_fd)             \
    {                                                                                              \
        return pt_bpf_probe();                                                                     \
    }
#endif
