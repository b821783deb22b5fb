/* Calls a function on another stack. */
#pragma once

#include <ucontext.h>

/* Calls @function with @context, on the stack that ends at @top. */
void pt_call_on_stack(ucontext_t *context, void (*function)(ucontext_t *context), void *top);
