/* The general case where libunwind cannot take it: one step by the DWARF expressions of a row. */
#pragma once

#include <elfutils/libdw.h>

#include "src/process/space.h"
#include "src/unwind/cursor.h"

/* Fills in @caller, which has yet to be judged. @frame is the row for @cursor, in @mapping. */
enum pt_step pt_expression_step(Dwarf_Frame *frame, const struct pt_mapping *mapping,
                                const struct pt_cursor *cursor, struct pt_cursor *caller);
