/* libdw makes room for every register up to the highest that unwind instructions name, and copies
 * that for each state that they remember. A few bytes can thus ask for gigabytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the instructions from @at to @end stay within what real code needs. With an
 * @address_size of 0 they may hold no address. */
bool pt_cfi_is_within_limits(const uint8_t *at, const uint8_t *end, size_t address_size);
