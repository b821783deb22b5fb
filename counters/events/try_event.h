/* Asks the kernel about an event by opening it on the calling thread. Both are a pt_trial. */
#pragma once

#include "counters/events/plan.h"

int pt_try_open(const struct pt_encoding *encoding);

/* For a counter of cycles. Some hypervisors offer a PMU that opens and then never interrupts. */
int pt_try_overflow(const struct pt_encoding *encoding);
