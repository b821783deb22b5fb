/* The part of the page that shows exact calls: for each thread, every function with its callers
 * and callees. */
#pragma once

#include "src/report/writer.h"

void pt_call_tables_write(const struct pt_report *report);
