/* What is done with a profile once an input has filled it. */
#pragma once

#include "src/profile/profile.h"

/* Writes the report that @choice picks, and asserts that it is text where it should be. Returns the
 * number of samples. */
uint64_t write_some_output(struct pt_profile *profile, uint8_t choice);
