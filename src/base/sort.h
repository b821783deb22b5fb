/* Sorts rows by a 64-bit key. */
#pragma once

#include <glib.h>

/* Sorts rows that begin with a uint64_t by that, and keeps the order of equal ones. It is several
 * times as fast as g_array_sort on a program's symbols, and only reads rows that are in order. */
void pt_sort_by_key(GArray *rows);

/* GLib's stable sort, whose earlier name is deprecated from 2.82 on. */
#if !GLIB_CHECK_VERSION(2, 82, 0)
#define g_sort_array(array, count, size, compare, data)                                            \
    g_qsort_with_data(array, (int)(count), size, compare, data)
#endif
