/* Decodes the table that leads from a code object's instructions to its source lines. */
#pragma once

#include "src/base/bytes.h"

/* The line of the instruction at @offset bytes, in Python 3.@minor; or 0 if it has none. */
uint32_t pt_python_line(struct pt_bytes table, int minor, uint32_t first_line, uint64_t offset);
