/* Which marks have been made and not yet returned through. A mark is known by its place and its
 * stub. Coroutines that copy their stacks in and out can each hold the same one, under different
 * callers. All of it is async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agents/runtime/thread_local.h"

/* The latest that the thread made. */
extern PT_THREAD_LOCAL struct pt_mark {
    uint64_t cfa; /* 0 if there is none */
    uint64_t stub;
    uint64_t entry;
    const uint64_t *slot; /* NULL if it was put into the link register */
} pt_latest_mark;

void pt_open_marks_add(uint64_t cfa, uint64_t stub);
void pt_open_marks_remove(uint64_t cfa, uint64_t stub);

/* Whether it has ever been made while it was still open. It may also say so of another mark. */
bool pt_open_marks_may_be_shared(uint64_t cfa, uint64_t stub);
