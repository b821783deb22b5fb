/* Chooses between the kernel engine and the signal engine. */
#pragma once

#include "cli/options.h"
#include "counters/events/plan.h"

#define PT_SIGNAL_ENGINE_RISK                                                                      \
    "The signal engine works without perf events, but loads a library into the command and sends " \
    "it signals, which can interrupt its system calls or crash it"

struct pt_error *pt_engine_check_usage(const struct pt_options *options);

/* The events that -e names, or the default ones. */
struct pt_error *pt_options_plan(const struct pt_options *options, struct pt_plan **plan);

/* Adds to @plan what --data and --branches need of the CPU. */
struct pt_error *pt_engine_extend_plan(const struct pt_options *options, struct pt_plan *plan);

/* Whether the user asked for the signal engine. It is never used otherwise. */
bool pt_engine_is_signal(const struct pt_options *options);

/* Why perf events cannot sample a launch for which the user has named no engine; else NULL. */
struct pt_error *pt_engine_refusal(const struct pt_options *options);

/* After such a @refusal: why the signal engine would not do either, or NULL. */
struct pt_error *pt_engine_find_obstacle(const struct pt_options *options,
                                         const struct pt_error *refusal);

/* An error whose remedy is the user's own command line, with the signal engine. */
struct pt_error *pt_engine_suggest_signal(const struct pt_options *options);
