/* Arrays whose elements each begin with a range of addresses. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct pt_address_range {
    uint64_t start;
    uint64_t end;
};

void pt_ranges_sort(GArray *ranges);

/* The element of a sorted array that holds @address; or NULL. */
void *pt_ranges_find(GArray *ranges, uint64_t address);

/* Its last element that starts at or before @address; or NULL. */
void *pt_ranges_last_before(GArray *ranges, uint64_t address);
