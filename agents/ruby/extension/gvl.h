/* Keeps the table of the main ractor's threads and what each has to do with the GVL, for prof-top
 * to poll. All of these must be called with the GVL, on a thread that has a native one to itself.
 */
#pragma once

#include "agents/runtime/channel.h"

/* Adds the calling thread too. Before Ruby 3.3 it does nothing, and nor do the others. */
void pt_gvl_watch(const struct pt_channel *channel);

void pt_gvl_add_thread(void);
void pt_gvl_remove_thread(void);
