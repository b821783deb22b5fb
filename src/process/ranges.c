#include "src/process/ranges.h"

#include <stdlib.h>

static int compare_to_range(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct pt_address_range *range = element;

    return address < range->start ? -1 : address >= range->end;
}

void *pt_ranges_find(GArray *ranges, uint64_t address)
{
    if (!ranges->len)
        return NULL;
    return bsearch(&address, ranges->data, ranges->len, g_array_get_element_size(ranges),
                   compare_to_range);
}

void *pt_ranges_last_before(GArray *ranges, uint64_t address)
{
    size_t size = g_array_get_element_size(ranges);
    size_t low = 0;

    for (size_t high = ranges->len; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (((const struct pt_address_range *)(ranges->data + middle * size))->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? ranges->data + (low - 1) * size : NULL;
}
