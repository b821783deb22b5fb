/* Arrays whose elements each begin with a range of addresses. pt_sort_by_key() sorts them. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "src/base/sort.h"

struct pt_address_range {
    uint64_t start;
    uint64_t end;
};

/* The element of a sorted array that holds @address; or NULL. */
void *pt_ranges_find(GArray *ranges, uint64_t address);

/* Its last element that starts at or before @address; or NULL. */
void *pt_ranges_last_before(GArray *ranges, uint64_t address);
