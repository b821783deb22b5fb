/* Emits the facts about the target and this machine. */
#pragma once

#include "counters/perf/sampler.h"

void pt_emit_target_facts(const struct pt_sampler_options *options, struct pt_sink *sink);
