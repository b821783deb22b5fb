/* Reads small text files, as in sysfs, tracefs and cgroups. The caller frees each result. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The entries of a folder in order; none if it cannot be read. */
GPtrArray *pt_sysfs_list(const char *folder);

/* The path of the entry that is called @name in any letter case, or NULL. */
char *pt_sysfs_find(const char *folder, const char *name);

/* The text of @folder/@name without its newline, or NULL. */
char *pt_sysfs_read(const char *folder, const char *name);

/* "0-2,7" as an array of uint32_t; NULL if it is anything else, or goes past @limit. */
GArray *pt_sysfs_ranges(const char *text, uint32_t limit);
