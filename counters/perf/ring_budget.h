/* Fits the sampler into the descriptors and the locked memory that it may have. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PT_COMFORTABLE_STACK (32 * 1024) /* with less, the user is told */

struct pt_allowance {
    size_t descriptors; /* after a reserve for the rest of the program */
    size_t memory;      /* at most: other profilers of this user draw on the same pool */
};

struct pt_demand {
    size_t cpus;
    size_t threads;
    size_t events;    /* descriptors per thread and CPU */
    size_t outputs;   /* descriptors per CPU for a BPF program, if the rings are per CPU */
    uint64_t rate;    /* samples a second from one busy CPU */
    bool per_cpu;     /* events must be bound to CPUs */
    bool may_inherit; /* new threads can get their events from the kernel */

    bool may_be_cpu_wide; /* filtered events on the CPUs can do without any on threads */
    bool wants_cpu_wide;
    bool may_hand_over; /* they can take over from inherited ones during the run */
};

struct pt_arrangement {
    bool per_cpu; /* a ring per CPU and an event per thread and CPU; or else both per thread */
    bool inherit;
    bool cpu_wide;      /* no thread has events */
    bool may_hand_over; /* each has one more, for its side band */
    size_t capacity;    /* threads that can have events of their own; 0 if descriptors are short */
    size_t ring_size;   /* 0 if memory is short */
    uint32_t stack_size;
};

/* The most locked memory that we take on a machine with @cpus, however much is allowed. */
size_t pt_budget_ample_memory(size_t cpus);

/* Raises the soft limits, and says what they leave us. */
struct pt_allowance pt_budget_allowance(void);

struct pt_arrangement pt_budget_arrange(const struct pt_allowance *allowance,
                                        const struct pt_demand *demand);
