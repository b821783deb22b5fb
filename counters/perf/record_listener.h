/* What the sampling loop does with each record: it keeps the thread list up to date, drops what is
 * doubled, and gives each sample its run time. */
#pragma once

#include "counters/perf/thread_events.h"

pt_record_listener pt_listen_to_records; /* its context is the loop */
