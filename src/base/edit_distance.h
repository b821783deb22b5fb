/* How far a mistyped name is from another. */
#pragma once

#include <stddef.h>

/* Levenshtein's distance, ignoring letter case. */
size_t pt_edit_distance(const char *one, const char *other);
