#pragma once

/* A child's setup: has perf_event_open refused, as a container does. */
void refuse_perf_events(void);
