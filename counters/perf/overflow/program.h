/* The BPF program that runs in each overflow: see docs/internals/deep-stacks.md. */
#pragma once

#include <linux/perf_event.h>

#include "counters/perf/overflow/gaps.h"

enum pt_deep_output {
    PT_DEEP_STACK_OUTPUT,
    PT_DEEP_AGENT_OUTPUT, /* the first slot's */
    PT_DEEP_OUTPUTS = PT_DEEP_AGENT_OUTPUT + PT_AGENT_SLOTS
};

struct pt_overflow_program {
    struct pt_overflow_handler overflow; /* with the reason, if the program could not be loaded */
    struct pt_error *error;
    struct overflow_bpf *skeleton;
    int fd; /* or -1 */
    int output_maps[PT_DEEP_OUTPUTS];
    struct pt_gap_history gap_histories[PT_DEEP_GAP_ROWS];
};

/* Why it cannot be loaded, or NULL. None of our other programs needs a newer kernel. */
struct pt_error *pt_overflow_program_probe(void);

void pt_overflow_program_init(struct pt_overflow_program *program);
void pt_overflow_program_deinit(struct pt_overflow_program *program);

/* The rest need a loaded program. @size is perf_event_attr.sample_stack_user. */
void pt_overflow_program_set_copy_size(struct pt_overflow_program *program, uint32_t size);

/* The program to give the event @attr, with PERF_EVENT_IOC_SET_BPF. */
int pt_overflow_program_for(const struct pt_overflow_program *program,
                            const struct perf_event_attr *attr);

/* What is written to @output on @cpu goes to the event @fd, or with -1 nowhere. Sets errno. */
bool pt_overflow_program_route(struct pt_overflow_program *program, enum pt_deep_output output,
                               uint32_t cpu, int fd);
