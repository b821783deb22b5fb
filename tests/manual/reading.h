/* Picks things out of the program's help, its source and its manual. All that these functions
 * return belongs to the current test, and each list ends with NULL. */
#pragma once

#include <stdbool.h>

/* The first group of each match of @pattern, in which ^ and $ hold at each line. No match at all
 * ends the test as failed, so that a pattern cannot go stale unnoticed. */
const char *const *matches(const char *pattern, const char *subject);

/* The names of the subcommands, after "" for the live view. */
const char *const *command_names(void);
const char *help_of(const char *command);

/* The product's C files in one text, with adjacent string literals joined. */
const char *product_source(void);

/* A section of prof-top(1), without scdoc's escapes. */
const char *man_section(const char *title);

bool has(const char *const *list, const char *item);
