/* Reads and works the HTML page, as its tests need to. */
#pragma once

#include "tests/report/browser.h"
#include "tests/report/fixture.h"

/* The table in the element @id, with a line for each row and a space between cells with text. */
const char *page_rows(struct browser *page, const char *id);
const char *page_first_name(struct browser *page, const char *id);

/* Clicks the row of that table whose name is @name, or the heading with @title. */
void page_pick(struct browser *page, const char *id, const char *name);
void page_sort(struct browser *page, const char *id, const char *title);

/* Sets the control @id to @value, or to the option with that text. */
void page_set(struct browser *page, const char *id, const char *value);

uint32_t add_page_metric(struct pt_profile *profile, struct pt_metric metric);

/* Six counters, wall time and some formulas, at random over 2 s. The main and the worker thread are
 * joined by two processes of the program cc1. Some functions have too few samples for a ratio. */
struct pt_profile *six_counter_profile(void);
