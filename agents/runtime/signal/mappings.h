/* Keeps prof-top's idea of this process's mappings right, without the kernel's records and without
 * the loader's lock. All of it is async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Tells of the mappings that a program starts with. */
void pt_mappings_start(void);

/* In the child of a fork, whose first sample then tells of them afresh. */
void pt_mappings_forget(void);

/* These two tell of any mapping that is news. They are false if that could not be done, so that a
 * sample which depends on it would get wrong names. */
bool pt_mappings_cover_pc(uint64_t pc);
bool pt_mappings_cover_words(const uint64_t *words, size_t count);
