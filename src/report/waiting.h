/* The text report's part on waiting. */
#pragma once

#include "src/report/writer.h"

/* Says where the elapsed time went, and lists the threads on the critical path by name. Writes
 * nothing if the profile cannot tell. */
void pt_waiting_write(const struct pt_report *report);

/* That list alone. */
void pt_path_threads_write(const struct pt_report *report);
