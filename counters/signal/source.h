/* The live source for a command that samples itself, with the signal engine. It passes on what
 * comes from there, and adds what is known only outside: CPU times, thread states and the end. */
#pragma once

#include "counters/perf/sampler.h"

/* Settles which of @plan's counters the command's threads can use, and takes @plan over even when
 * it fails. It reads only the rates in @options. The command must be launched with *environment, an
 * array for g_strfreev(), to which this adds. */
struct pt_error *pt_signal_source_create(const struct pt_sampler_options *options,
                                         struct pt_plan *plan, bool with_trampoline,
                                         char ***environment, struct pt_source **source);

/* Begins to watch the command that @options names. Call it before the first read. */
void pt_signal_source_start(struct pt_source *source, const struct pt_sampler_options *options);

/* Why the signal engine cannot work on this machine; NULL if it can. */
struct pt_error *pt_signal_source_probe(void);
