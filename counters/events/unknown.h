/* What to tell a user whose event no family knows. */
#pragma once

#include "counters/events/family.h"

/* Says that it belongs to another CPU, or may be a tracepoint, or else names the nearest event. */
struct pt_error *pt_unknown_event(const struct pt_machine *machine,
                                  const struct pt_spelling *spelling);
