/* The return trampoline, as the signal engine sees it. The library without one links
 * no_trampoline.c. Everything but pt_trampoline_start() is async-signal-safe, and wants every
 * signal blocked. */
#pragma once

#include "agents/runtime/signal/context.h"
#include "src/base/event.h"

/* Switches it on, or tells the user why not. */
void pt_trampoline_start(void);
bool pt_trampoline_is_on(void);

/* After a sample: marks the interrupted frame, if that is safe. */
void pt_trampoline_place(ucontext_t *context);

/* If the thread was interrupted just as it returned into a stub, does the stub's work for it. */
void pt_trampoline_finish_return(ucontext_t *context);

/* The frame that the calling thread's mark returns to. All zero if there is none. */
struct pt_trampoline_mark pt_trampoline_find_mark(const ucontext_t *context);

/* Replaces the address of any stub with the return address that it stands for. */
void pt_trampoline_restore(uint64_t *words, size_t count);
