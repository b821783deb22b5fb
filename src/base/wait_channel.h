#pragma once

#include "src/base/kinds.h"

/* What a blocked thread is doing, judged by the kernel function that its `wchan` file names. */
enum pt_thread_state pt_wait_channel_state(const char *place);
