/* The live source for a command that samples itself. It passes on what comes from there, and adds
 * what only an onlooker knows: the counters, CPU times, thread states and the end. */
#pragma once

#include "counters/perf/event_attr.h"
#include "counters/perf/sampler.h"
#include "src/base/feed.h"

struct pt_relay;

/* Settles which of @plan's counters the command's threads can use, and takes @plan over even when
 * it fails. @refusal says why perf events cannot be had, or is NULL. It reads only the rates in
 * @options, and opens nothing that lasts. */
struct pt_error *pt_relay_create(const struct pt_sampler_options *options, struct pt_plan *plan,
                                 const struct pt_error *refusal, struct pt_relay **relay);
void pt_relay_destroy(struct pt_relay *relay); /* NULL is fine */

/* Of struct pt_active_counter, numbered from 0. They stay the relay's. */
const GPtrArray *pt_relay_channels(const struct pt_relay *relay);

/* The period of a CPU timer that can stand in for the first counter, or 0. */
uint64_t pt_relay_timer_period(const struct pt_relay *relay);

/* Begins to watch the launched command, and takes @feed over. Destroying the result destroys the
 * relay. */
struct pt_source *pt_relay_start(struct pt_relay *relay, const struct pt_sampler_options *options,
                                 struct pt_feed *feed);
