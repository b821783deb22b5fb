#pragma once

/* A child's setups: each has one system call refused, as a container does. */
void refuse_perf_events(void);
void refuse_bpf(void);
