/* -p NAME: finds the running processes that go by a name. */
#pragma once

#include "cli/options.h"

/* Adds the ids for each of the options' process names, the oldest first, and says which they are.
 */
struct pt_error *pt_find_named_processes(struct pt_options *options);
