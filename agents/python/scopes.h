/* Finds the classes and functions of a source file. Before 3.11 a code object has only its plain
 * name, and nothing leads from it to its class. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The caller frees the array. */
GArray *pt_python_scan_scopes(const char *source);

/* What `__qualname__` would be for code of that name and first line; or NULL if the source has no
 * such code. The caller frees it. */
char *pt_python_qualify(const GArray *scopes, const char *name, uint32_t first_line);
