/* The collector's count of entered methods. The caller holds the collector's lock throughout. */
#pragma once

#include "agents/jit/ijit/writer.h"

/* Whether a profiler counts calls. It asks the kernel only now and then, unless @at_once. */
bool pt_ijit_is_counting(struct pt_ijit_writer *writer, bool at_once);

/* These three are about the calling thread, and only while calls are counted. */
void pt_ijit_enter(struct pt_ijit_writer *writer, uint64_t key, const char *name);
/* Also leaves what the method entered and never left, as after an exception. */
void pt_ijit_leave(struct pt_ijit_writer *writer, uint64_t key);
void pt_ijit_leave_all(struct pt_ijit_writer *writer);

/* In a forked child. */
void pt_ijit_forget_calls(void);
