/* Tells from the heap itself when full collections have happened, which samples may miss. */
#pragma once

#include "agents/node/v8.h"

/* What is known of the time from the sample until now. */
enum pt_v8_calm {
    PT_V8_COLLECTED, /* there was a full collection, or they are too frequent to tell */
    PT_V8_UNSETTLED, /* none was seen, but there was one shortly before, or no look yet */
    PT_V8_CALM,
};

/* Watches the heap of the sample's thread. That needs a @closure of the function @shared, and this
 * tells whether it is one. */
bool pt_v8_watch_heap(struct pt_v8 *v8, uint64_t closure, uint64_t shared);

/* Call it after each batch. */
void pt_v8_look_for_collections(struct pt_v8 *v8);

/* For the sample's thread, up to @time at least, which has passed. */
enum pt_v8_calm pt_v8_calm_until(struct pt_v8 *v8, uint64_t time);

/* False only if the heap rules out a full collection between @time and the sample. */
bool pt_v8_may_have_collected(struct pt_v8 *v8, uint64_t time);

/* Whether it rules one out, and they are not so frequent that it may err. */
bool pt_v8_was_calm_since(struct pt_v8 *v8, uint64_t time);

/* Whether the heap has shown a full collection since @time. */
bool pt_v8_has_collected_since(struct pt_v8 *v8, uint64_t time);
