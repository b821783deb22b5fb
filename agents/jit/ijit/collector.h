/* What the collector library exports. Every iJIT client looks up the first two by name. */
#pragma once

#define PT_COLLECTOR_VARIABLE "INTEL_JIT_PROFILER64"

#pragma GCC visibility push(default)

unsigned Initialize(void); /* gives an iJIT_IsProfilingActiveFlags */
unsigned NotifyEvent(unsigned event, void *data);

unsigned prof_top_jit_mode(void); /* the iJIT_ModeFlags of the profilers that watch now */
void prof_top_jit_end_thread(void);

#pragma GCC visibility pop
