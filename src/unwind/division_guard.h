/* libunwind divides as an expression tells it to, and the lowest number divided by -1 traps. */
#pragma once

#include <libunwind.h>

/* As unw_step(), but fails where that would raise SIGFPE. */
int pt_guarded_unw_step(unw_cursor_t *walk);
