/* What an event's modifiers (cycles:u) and terms (cycles/period=1000/) do to its counter. */
#pragma once

#include "counters/events/family.h"

struct pt_error *pt_apply_terms(const struct pt_spelling *spelling, const struct pt_family *family,
                                struct pt_counter *counter);
struct pt_error *pt_apply_modifiers(const struct pt_spelling *spelling, struct pt_counter *counter);
