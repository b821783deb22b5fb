/* A profile in which it matters when each sample was taken. */
#pragma once

#include "tests/report/fixture.h"

#define ODD_NAME "</script>]]><b a=\"'\\\">&amp;%n\xef\xbf\xbf"

/* The main thread runs in main>parse for 30 ms, waits on a pipe for 50 ms, and runs in main>emit
 * for 20 ms. The worker runs in ODD_NAME from 10 ms to 50 ms. Each sample comes a little late. */
struct pt_profile *timed_profile(void);
