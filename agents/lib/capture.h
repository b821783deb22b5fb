/* Gets a raw stack for each sample: from BPF at that very moment, or else by a late read. */
#pragma once

#include "agents/lib/bpf_reader.h"
#include "agents/lib/late_read.h"

struct pt_capture {
    struct pt_agent_host *host;
    struct pt_bpf_reader bpf;

    struct pt_late_reader *late;
    uint64_t late_time; /* of the sample that late_stack is for */
    uint32_t late_tid;
    struct pt_raw_stack late_stack;
};

void pt_capture_init(struct pt_capture *capture, struct pt_agent_host *host,
                     const struct pt_interpreter *interpreter);
void pt_capture_deinit(struct pt_capture *capture);

/* If BPF is loaded already, has it read @vm, which has a layout but is still booting. */
void pt_capture_add_early(struct pt_capture *capture, struct pt_vm *vm);

/* @vm must be readable. The user is told if its stacks will be approximate. */
void pt_capture_add(struct pt_capture *capture, struct pt_vm *vm);

/* What a reader is told of @vm, which must be readable. */
struct pt_vm_record pt_vm_record_of(const struct pt_vm *vm);

/* Keeps what pt_late_read() has posted, and ignores other messages. */
void pt_capture_take(struct pt_capture *capture, uint32_t tid,
                     const struct pt_agent_message *message);

/* The stack of this walk's sample, which is capture->late_stack if it was read late; or NULL. */
const struct pt_raw_stack *pt_capture_stack(const struct pt_capture *capture,
                                            const struct pt_agent_walk *walk);
