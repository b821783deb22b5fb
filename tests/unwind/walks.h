/* What the unwinding tests share. All that these functions return belongs to the current test. */
#pragma once

#include "src/unwind/unwinder.h"
#include "tests/unwind/capture.h"

#define TIMER_EVENT "cpu-clock/freq=2999/"

const struct capture *captured(const char *const *argv, const char *event, unsigned wanted);
struct pt_unwinder *new_unwinder(void);

/* Puts @cursor on sample @index, and returns the space to walk it in. */
const struct pt_space *start_walk(const struct capture *capture, unsigned index,
                                  struct pt_cursor *cursor);

struct walk_totals {
    unsigned ends[PT_STEP_STUCK + 1]; /* walks, by their last step */
    uint64_t steps[PT_STEP_PATHS];
};

/* Walks every sample by the rules and by libunwind, and fails the test where any step differs. */
struct walk_totals cross_check(const struct capture *capture);
