/* Derived metrics of exact counts, which no samples stand behind. */
#pragma once

#include "src/profile/profile.h"

/* @values are by metric. Fills in the derived ones, with NAN where an operand is NAN. */
void pt_exact_values_derive(const struct pt_profile *profile, double *values);
