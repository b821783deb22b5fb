/* What is said when a recording is closed. */
#pragma once

#include "cli/run.h"
#include "src/profile/query.h"

void pt_say_summary(const struct pt_run *run, const struct pt_filter *range, const char *path,
                    const struct pt_recorder_status *written);
