#include "agents/runtime/trampoline/open_marks.h"

#include <stdatomic.h>

#include "agents/runtime/signal/mix.h"

#define INDEX_BITS 18

enum {
    OPEN = 1,
    SHARED = 2
};

PT_THREAD_LOCAL struct pt_mark pt_latest_mark;

/* Two open marks with one index both count as shared, so a collision hides nothing. */
static atomic_uchar states[1 << INDEX_BITS];

static atomic_uchar *state_of(uint64_t cfa, uint64_t stub)
{
    return &states[pt_mix(pt_mix(0, cfa), stub) >> (64 - INDEX_BITS)];
}

void pt_open_marks_add(uint64_t cfa, uint64_t stub)
{
    atomic_uchar *state = state_of(cfa, stub);

    if (atomic_fetch_or(state, OPEN) & OPEN)
        atomic_fetch_or(state, SHARED);
}

void pt_open_marks_remove(uint64_t cfa, uint64_t stub)
{
    atomic_fetch_and(state_of(cfa, stub), SHARED);
}

bool pt_open_marks_may_be_shared(uint64_t cfa, uint64_t stub)
{
    return *state_of(cfa, stub) & SHARED;
}
