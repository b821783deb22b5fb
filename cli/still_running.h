/* Tells of what still runs of a launched command once sampling has stopped. */
#pragma once

#include "cli/run.h"

/* For a run that ended with its command: warns, in the profile, of descendants that outlive it. */
void pt_note_still_running(const struct pt_run *run);

/* Says on stderr what runs on, what becomes of its output, and how to end it. */
void pt_say_still_running(const struct pt_run *run);
