/* doctor --check-counters: samples workloads with known answers, and judges each counter. */
#pragma once

#include "src/base/error.h"

/* Prints its findings. *status becomes a failure unless there are counters and none is wrong. */
struct pt_error *pt_check_counters(int *status);
