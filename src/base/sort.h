/* Sorts rows by a 64-bit key. */
#pragma once

#include <glib.h>

/* Sorts rows that begin with a uint64_t by that, and keeps the order of equal ones. It is several
 * times as fast as g_array_sort on a program's symbols, and only reads rows that are in order. */
void pt_sort_by_key(GArray *rows);
