/* The two rows at the top: what is being profiled, and how far to trust the figures. */
#pragma once

#include "src/base/text.h"
#include "tui/screen.h"

void pt_header_draw_target(struct pt_screen *screen, struct pt_snapshot *snapshot, int y);
void pt_header_draw_quality(struct pt_screen *screen, struct pt_snapshot *snapshot, int y);

/* How often @metric samples, such as "997 Hz" or "every 1.00k"; or empty. */
struct pt_short_text pt_header_sampling_rate(const struct pt_metric *metric);

/* Names the first deadlock, in at most @room rows, and returns how many it took. */
int pt_header_draw_deadlock(struct pt_screen *screen, struct pt_snapshot *snapshot, int y,
                            int room);
