/* Without --return-counts the target gets no stubs, and none of the wrappers that they need. */
#include "agents/runtime/signal/trampoline.h"

void pt_trampoline_start(void)
{
}

bool pt_trampoline_is_on(void)
{
    return false;
}

void pt_trampoline_place(ucontext_t *context)
{
}

void pt_trampoline_finish_return(ucontext_t *context)
{
}

struct pt_trampoline_mark pt_trampoline_find_mark(const ucontext_t *context)
{
    return (struct pt_trampoline_mark){0};
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the real one writes */
void pt_trampoline_restore(uint64_t *words, size_t count)
{
}
