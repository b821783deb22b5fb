/* Saves a recording whose file is deleted, replaced, moved or changed while it is written. The name
 * is only taken again at the end, so that a command that is clearing the folder is not disturbed.
 * Each @destination is a regular file that has been published. */
#pragma once

#include <stdint.h>

#include "src/store/destination.h"

/* Whether the file has @size bytes, whose CRC-32 is @checksum. */
bool pt_rescue_is_intact(const struct pt_destination *destination, uint64_t size,
                         uint32_t checksum);

/* An empty file that nobody else can reach, for a copy of the recording; or -1. */
int pt_rescue_open_copy(const struct pt_destination *destination);

/* Leaves the file alone from now on, and makes the descriptor that of an empty, unnamed one. */
struct pt_error *pt_rescue_start_over(struct pt_destination *destination);

/* Makes sure that the finished file has a name, which becomes the destination's path. Unless it was
 * where it should be, *account tells the user what was done, and the caller frees it. */
struct pt_error *pt_rescue_settle(struct pt_destination *destination, char **account);
