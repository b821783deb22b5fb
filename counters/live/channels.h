/* From a plan's counters to channels that this kernel is known to accept. */
#pragma once

#include "counters/live/request.h"
#include "counters/live/sampler.h"

/*
 * Tries each counter of @plan on ourselves, and settles its privilege levels and precision in the
 * plan. Appends the channels, which g_free frees, to @channels, and emits a note for what had to be
 * given up. After a failure @channels may hold some of them.
 */
struct pt_error *pt_channels_negotiate(struct pt_plan *plan,
                                       const struct pt_sampler_options *options,
                                       const struct pt_request *request, GPtrArray *channels,
                                       struct pt_sink *sink);

/* Sets the period or the frequency that was asked for, if any: the counter's own beats -F and -c.
 */
void pt_channel_choose_rate(struct pt_channel *channel, const struct pt_sampler_options *options);

/* Sets has_followers by what is left in @channels. */
void pt_channels_mark_leaders(const GPtrArray *channels);

/* False if one of @channels reads its group, and the kernel cannot do so for inherited events. */
bool pt_channels_can_inherit(const GPtrArray *channels, const struct pt_request *request);

/* Whether @channels could need more hardware counters than a CPU has free. */
bool pt_channels_may_multiplex(const GPtrArray *channels);

/* Takes the precision that we chose from each silent one. True if they must be opened afresh. */
bool pt_channels_lower_precision(const GPtrArray *channels, struct pt_sink *sink);

/* One that cannot follow a thread across a hybrid CPU, or NULL: only the CPU that it is opened on
 * says which kind of core is meant, or its leader is opened once for all kinds. */
const struct pt_channel *pt_channels_find_cpu_bound(const GPtrArray *channels);

/* The one whose samples carry run time, or NULL. */
const struct pt_channel *pt_channels_find_timekeeper(const GPtrArray *channels);

struct pt_channel *pt_channels_find(const GPtrArray *channels, const char *name);

void pt_channel_announce(const struct pt_channel *channel, bool dropped, struct pt_sink *sink);

/* Announces a change, and warns the first time that @channel is found silent. */
void pt_channel_set_silent(struct pt_channel *channel, bool silent, struct pt_sink *sink);

/* Emits @plan's notes, and those of its formulas whose counters are all among @channels. Formulas
 * take their numbers from *next_number. */
void pt_channels_announce_plan(const struct pt_plan *plan, const GPtrArray *channels,
                               uint32_t *next_number, struct pt_sink *sink);

/* Emits the built-in formulas of all @channels, whichever plans they come from. */
void pt_channels_announce_ratios(const GPtrArray *channels, uint32_t *next_number,
                                 struct pt_sink *sink);
