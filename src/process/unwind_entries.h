/* The extents of functions as their unwind entries give them, for code that has no symbols. */
#pragma once

#include "src/process/image.h"
#include "src/process/resolver.h"

/* Appends a struct pt_address_range for each entry in .eh_frame and .debug_frame of @image. */
void pt_unwind_entries_read(struct pt_elf_image *image, GArray *ranges);

/* Orders an array whose elements each begin with a struct pt_address_range. */
void pt_ranges_sort(GArray *ranges);

/* The element of such an array, sorted, that holds @address; or NULL. */
void *pt_ranges_find(GArray *ranges, uint64_t address);
