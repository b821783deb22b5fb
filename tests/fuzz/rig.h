/* The real pipeline, for targets whose events must be followed all the way to a report. It starts
 * threads, so those targets take it for only some of their inputs. */
#pragma once

#include "src/base/source.h"

/* The first byte of such an input. */
#define THROUGH_PIPELINE 0xa5

/* Takes @source over, and writes the report that @output picks. Returns the number of samples. */
uint64_t run_pipeline(struct pt_source *source, uint8_t output);
