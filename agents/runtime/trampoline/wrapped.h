/* The functions that get a wrapper in assembly, which leaves no frame between them and their
 * caller. */
#pragma once

/* These look at their return address, to learn which library calls. */
#define PT_CALLER_SENSITIVE(each) each(0, dlopen) each(1, dlmopen) each(2, dlsym)

/* These leave frames without returning from them. */
#define PT_FIRST_JUMP 3
#define PT_JUMPS(each)                                                                             \
    each(3, longjmp) each(4, _longjmp) each(5, siglongjmp) each(6, __longjmp_chk)                  \
        each(7, setcontext) each(8, swapcontext)

#define PT_WRAPPED_COUNT 9
