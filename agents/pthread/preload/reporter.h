/* Sends a thread's reports, and decides which of them it can afford. All is async-signal-safe. */
#pragma once

#include <stdbool.h>

#include "agents/pthread/preload/report.h"
#include "agents/runtime/thread_local.h"

/* Joins the channel, and says that the library is here. False if there is none. */
bool pt_reporter_open(void);

/* Memory that a forked child finds zeroed, or NULL. */
void *pt_reporter_map_private(uint64_t size);

/* If prof-top is not reading, this counts one record as lost. */
bool pt_reporter_is_heard(uint64_t now);

/* Whether the thread may send one more report that it could also sum up with later ones. */
bool pt_reporter_admits(uint64_t now);

/* @at_site says that the report's site is the current call, so its stack may go along. */
bool pt_reporter_send(const struct pt_lock_report *report, uint64_t now, bool at_site);
