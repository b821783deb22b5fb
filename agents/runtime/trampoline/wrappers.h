/* Keeps the stubs from the functions of libc and libgcc that would mind them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the function that begins at @entry must find its real return address. Async-signal-safe
 * once the library's constructors have run, or pt_wrappers_start(). */
bool pt_wrappers_protect(uint64_t entry);
void pt_wrappers_start(void);
