/* What the kernel and a PMU's driver make of a request for an event. */
#pragma once

#include "tests/model/event.h"

/* Fills in the verdict from the event's attr and group. Returns 0 or the errno. */
int model_driver_accept(struct model_event *event);

/* Finds the code, meaning and counters of the event on its PMU. Returns 0 or the errno. */
int model_driver_map(struct model_event *event);

/* The NMI watchdog's event. */
struct model_event model_driver_watchdog(const struct model_pmu *pmu);
