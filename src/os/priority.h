/* Our threads' share of the CPUs. The scheduler treats each like one of the target's, so beside a
 * thousand busy ones it gets far less than their samples need. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These two give the calling thread, or all of ours, the highest priority that we may have. They
 * leave alone a thread that the user has lowered. Nothing that a thread starts inherits it. */
bool pt_priority_raise(void); /* whether it now outweighs a crowd */
void pt_priority_raise_all(void);

/* A short time slice lets the calling thread go before busy ones when it wakes (Linux 6.12). It
 * takes no privilege, and gets no more CPU. */
void pt_priority_shorten_slice(void);

/* A descriptor for the next function, which the caller closes; or -1. */
int pt_load_open(void);

/* Whether so many threads want a CPU just now that an even share would starve ours. */
bool pt_cpus_are_crowded(int load_fd);

/* By all our threads together, since their start; 0 if the kernel does not say. */
uint64_t pt_time_waited_for_cpu(void);
