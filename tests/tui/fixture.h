/* A made-up recording with known figures: two ranks of a server, three threads, four seconds.
 *
 * Of the cycles, dict_find has 40%, lzf_compress 25% (all in the last two seconds, on rank 1),
 * a C++ template 15%, the kernel 10%, a function with a wide name 5%, and a cut stack 5%. */
#pragma once

#include "tests/tui/terminal.h"

/* Opens it with the real program, and waits for the first screen. @options may be NULL. */
struct terminal *fixture_view(const struct terminal_options *options);
